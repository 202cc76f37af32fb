// Singular values by Jacobi's one-sided method, in float64, and what follows from them.

#include <limits>

#include "graph/checks/checks.h"
#include "graph/control.h"
#include "lower/linalg/linalg.h"
#include "lower/linalg/matrices.h"
#include "lower/lowering.h"
#include "lower/shape/diagonals.h"

namespace pt2onnx::lower {
namespace {

using OptionalText = std::optional<std::string_view>;

constexpr int64_t kMostSweeps = 60;
constexpr double kOrthogonal = 1e-15;  // The cosine below which two vectors are left alone.
constexpr std::string_view kSigns = "their signs are arbitrary, and ours would differ from PyTorch's";

Value dot(Value a, Value b) { return reduce_sum(a * b, {-1}, true); }

/// Turns each row of `upper` and the same row of `lower` so that their first `length` elements are orthogonal.
/// Returns both, and how many pairs had to turn.
Values rotate_pairs(Value upper, Value lower, Dim length, Value negligible) {
  const Value p = slice(upper, -1, 0, length);
  const Value q = slice(lower, -1, 0, length);
  const Value overlap = dot(p, q);
  const Value turns = op::Abs(overlap) > maximum(kOrthogonal * op::Sqrt(dot(p, p) * dot(q, q)), negligible);
  const Value cotangent = (dot(q, q) - dot(p, p)) / (2 * where(turns, overlap, 1));  // Of twice the angle.
  const Value steepness = op::Abs(cotangent) + op::Sqrt(1 + cotangent * cotangent);
  const Value tangent = where(turns, 1 / where(cotangent < 0, -steepness, steepness), 0);
  const Value cosine = 1 / op::Sqrt(1 + tangent * tangent);
  return {(upper - tangent * lower) * cosine, (lower + tangent * upper) * cosine,
          reduce_sum(cast(turns, DType::kFloat32), all_axes(turns))};
}

/// Lets every pair of rows meet once, as in a round-robin tournament, after which all are back in their places.
LoopStep sweep(const Values& halves, Dim length, Value negligible) {
  const Values start{halves[0], halves[1], Scalar(0).as(DType::kFloat32)};
  const Values end = loop(2 * halves[0].size(-2) - 1, {}, start, [&](Dim /*round*/, const Values& state) {
    const Values turned = rotate_pairs(state[0], state[1], length, negligible);
    const Value upper = concat({row(turned[0], 0), row(turned[1], 0), slice(turned[0], -2, 1, -1)}, -2);
    const Value lower = concat({slice(turned[1], -2, 1, INT64_MAX), slice(turned[0], -2, -1, INT64_MAX)}, -2);
    const Shape& shape = state[0].shape();
    return LoopStep{.carried = {assume_shape(upper, shape), assume_shape(lower, shape), state[2] + turned[2]}};
  });
  return {.carried = {end[0], end[1]}, .keep_going = end[2] > 0};
}

/// `rotation * A` has orthogonal rows, whose `lengths` are A's singular values, in no order, and zeros.
struct Orthogonalized {
  Value rotation;
  Value rows;
  Value lengths;
};

Orthogonalized orthogonalize(Value a) {
  a = cast(a, DType::kFloat64);
  const Dim count = a.size(-2);
  const Dim length = a.size(-1);
  const Dim half = max(ceil_div(count, 2), 2);
  const Value energy = reduce_sum(a * a, {-2, -1}, true);
  const Value identity = with_batch(eye(count, count, a.dtype()), batch_of(a));
  const Values halves = split(pad_axis(concat({a, identity}, -1), -2, 0, 2 * half - count), -2, {half, half});
  const Values done = loop(kMostSweeps, {}, halves, [&](Dim /*sweep*/, const Values& state) {
    return sweep(state, length, energy * (kOrthogonal * kOrthogonal));
  });
  const Values parts = split(slice(concat(done, -2), -2, 0, count), -1, {length, count});
  return {parts[1], parts[0], squeeze(op::Sqrt(dot(parts[0], parts[0])), {-1})};
}

bool is_tall(Value a) { return known_lt(a.size(-1), a.size(-2)); }

Value symmetric_from(Value a, bool upper) {
  const Value half = upper ? swap_axes(a, -1, -2) : a;
  return where(row_numbers(a) >= column_numbers(a), half, swap_axes(half, -1, -2));
}

Value eigenvalues(Value a, std::string_view triangle) {
  const Value x = cast(symmetric_from(a, triangle == "U" || triangle == "u"), DType::kFloat64);
  // Shifted past its norm, the matrix has no negative eigenvalue, so they are its singular values.
  const Value shift = op::Sqrt(reduce_sum(x * x, {-2, -1}, true));
  return cast(flip(singular_values(x + shift * identity_like(x)), {-1}) - squeeze(shift, {-1}), a.dtype());
}

/// Which singular values count, given tolerances that are numbers or have the batch's shape.
Value significant(Value values, Value a, const Operand& absolute, const Operand& relative) {
  const auto per_matrix = [](const Operand& given) {
    const bool is_number = given.kind() == Operand::Kind::kScalar;
    return unsqueeze(is_number ? given.scalar().as(DType::kFloat64) : cast(given.value(), DType::kFloat64), {-1});
  };
  const double epsilon = a.dtype() == DType::kFloat64 ? std::numeric_limits<double>::epsilon() : 0x1p-23;
  const Value floor = per_matrix(absolute.is_none() ? 0 : absolute);
  const Value usual = where(floor > 0, 0, per_matrix(max(a.size(-2), a.size(-1))) * epsilon);
  const Value ratio = relative.is_none() ? usual : per_matrix(relative);
  return values > maximum(floor, ratio * reduce_max(values, {-1}, true));
}

Value pseudo_inverse(Value a, const Operand& absolute, const Operand& relative, bool hermitian) {
  if (hermitian) a = symmetric_from(a, false);
  if (is_tall(a)) return adjoint(pseudo_inverse(adjoint(a), absolute, relative, false));
  if (a.known_empty()) return adjoint(a);
  const Orthogonalized parts = orthogonalize(a);
  const Value weights =
      where(significant(parts.lengths, a, absolute, relative), 1 / (parts.lengths * parts.lengths), 0);
  return cast(op::MatMul(adjoint(parts.rows * unsqueeze(weights, {-1})), parts.rotation), a.dtype());
}

Value matrix_rank(Value a, const Operand& absolute, const Operand& relative, bool hermitian) {
  if (a.known_empty()) return zeros(batch_of(a), DType::kInt64);
  const Value values = singular_values(cast(hermitian ? symmetric_from(a, false) : a, DType::kFloat64));
  return reduce_sum(cast(significant(values, a, absolute, relative), DType::kInt64), {-1});
}

Values least_squares(Value a, Value b, std::optional<double> cutoff, OptionalText driver_name) {
  const std::string_view driver = driver_name.value_or("gelsy");
  const bool is_vector = holds_vectors(a, b);
  const Value targets = is_vector ? unsqueeze(b, {-1}) : b;
  a = with_batch(a, batch_of(targets));
  // LAPACK takes a negative cutoff for the machine's precision.
  const Operand relative = cutoff && *cutoff < 0 ? Operand() : Operand(cutoff);
  const Value solution = op::MatMul(pseudo_inverse(a, {}, driver == "gels" ? 0 : relative, false), targets);
  const Value nothing = zeros({0}, a.dtype());
  Value residuals = nothing;
  if (driver != "gelsy" && !known_le(a.size(-2), a.size(-1))) {
    // PyTorch gives no residuals unless every matrix is tall and of full rank.
    Condition has_residuals = Condition::at_least(a.size(-2), a.size(-1) + 1);
    if (driver != "gels") {
      const Value ranks = matrix_rank(a, {}, relative, false);
      has_residuals = has_residuals && Condition::of(call("all", {equal(ranks, a.size(-1))}).value());
    }
    check(has_residuals);
    const Value errors = op::MatMul(a, solution) - targets;
    residuals = reduce_sum(errors * errors, {-2});
  }
  return {is_vector ? squeeze(solution, {-1}) : solution, residuals,
          driver == "gels" ? cast(nothing, DType::kInt64) : matrix_rank(a, {}, relative, false),
          driver == "gelsd" || driver == "gelss" ? singular_values(a) : nothing};
}

Values values_of_svd(Value a, Ignored /*full_matrices*/, bool compute_vectors, Ignored /*driver*/) {
  if (compute_vectors) refuse("singular vectors cannot be exported: {}", kSigns);
  return {zeros({0}, a.dtype()), singular_values(a), zeros({0}, a.dtype())};
}

Values values_of_eigh(Value a, std::string_view triangle, bool compute_vectors) {
  if (compute_vectors) refuse("eigenvectors cannot be exported: {}", kSigns);
  return {eigenvalues(a, triangle), zeros({0}, a.dtype())};
}

}  // namespace

Value singular_values(Value matrices) {
  const Dim count = min(matrices.size(-2), matrices.size(-1));
  if (matrices.known_empty()) return zeros(join(batch_of(matrices), {count}), matrices.dtype());
  const Value lengths = orthogonalize(is_tall(matrices) ? adjoint(matrices) : matrices).lengths;
  return cast(op::TopK(lengths, sizes({count})).values, matrices.dtype());
}

void register_singular_values(Registry& r) {
  r.add("linalg_svdvals", [](Value a, Ignored /*driver*/) { return singular_values(a); }).layout(ResultLayout::kOwn);
  r.add("_linalg_svd", values_of_svd).limit("Singular values only.");
  r.add("linalg_eigvalsh", eigenvalues).layout(ResultLayout::kOwn);
  r.add("_linalg_eigh", values_of_eigh).limit("Eigenvalues only.");
  r.add("linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor", pseudo_inverse).layout(ResultLayout::kOwn);
  r.add("linalg_pinv linalg_pinv.rcond_tensor", [](Value a, const Operand& cutoff, bool hermitian) {
     return pseudo_inverse(a, {}, cutoff, hermitian);
   }).layout(ResultLayout::kOwn);
  r.add("pinverse", [](Value a, const Operand& cutoff) {
     return pseudo_inverse(a, {}, cutoff, false);
   }).layout(ResultLayout::kOwn);
  r.add("linalg_matrix_rank.atol_rtol_float linalg_matrix_rank.atol_rtol_tensor", matrix_rank)
      .layout(ResultLayout::kOwn);
  r.add("linalg_matrix_rank linalg_matrix_rank.tol_tensor", [](Value a, const Operand& tolerance, bool hermitian) {
     return matrix_rank(a, tolerance, 0, hermitian);
   }).layout(ResultLayout::kOwn);
  r.add("linalg_lstsq", least_squares).layout(ResultLayout::kOwn);
}

}  // namespace pt2onnx::lower
