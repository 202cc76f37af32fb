// Vector norms and distances.

#include <cmath>

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

Value norm(Value x, std::optional<double> p, const std::optional<Ints>& dims, bool keep, std::optional<DType> dtype) {
  return vector_norm(cast(x, dtype.value_or(x.dtype())), p.value_or(2), reduced_axes(x, dims), keep);
}

Value power_sum(Value x, double p, const std::optional<Ints>& dims, bool keep, std::optional<DType> dtype) {
  const Value magnitudes = abs(cast(x, dtype.value_or(x.dtype())));
  return cast(reduce_sum(power(widen(magnitudes), p), reduced_axes(x, dims), keep), magnitudes.dtype());
}

Value renorm(Value x, double p, int64_t dim, double max_norm) {
  Ints others = all_axes(x);
  std::erase(others, wrap_axis(dim, x.rank()));
  const Value norms = vector_norm(widen(x), p, others, true);
  constexpr double kMargin = 1e-7;
  return x * cast(where(norms > max_norm, max_norm / (norms + kMargin), 1), x.dtype());
}

Value cosine_similarity(Value a, Value b, int64_t dim, double eps) {
  const Shape shape = broadcast(a.shape(), b.shape());
  const auto rank = static_cast<int64_t>(shape.size());
  const Ints axes = rank == 0 ? Ints() : Ints{wrap_axis(dim, rank)};
  const auto unit = [&](Value x) {
    x = unsqueeze(widen(x), iota(0, rank - x.rank()));
    if (rank != 0) x = expand(x, with_size(x.shape(), dim, shape[axes[0]]));
    return x / clip(vector_norm(x, 2, axes, true), eps, kInfinity);
  };
  return cast(reduce_sum(unit(a) * unit(b), axes), a.dtype());
}

Value pairwise_distance(Value a, Value b, double p, double eps, bool keep) {
  const Value offsets = to_inexact(a - b) + eps;  // Integers wrap first.
  return vector_norm(offsets, p, reduced_axis(offsets, -1), keep);
}

Value direct_distances(Value a, Value b, double p) {
  return vector_norm(unsqueeze(a, {-2}) - unsqueeze(b, {-3}), p, {-1});
}

/// Less precise than the direct way, but it never holds all the differences.
Value euclidean_distances(Value a, Value b) {
  const Value columns = swap_axes(b, -1, -2);
  const Value squares = reduce_sum(a * a, {-1}, true) + reduce_sum(columns * columns, {-2}, true);
  return op::Sqrt(clip(squares + op::MatMul(a * -2, columns), 0, kInfinity));
}

Value cdist(Value a, Value b, double p, std::optional<int64_t> mode) {
  constexpr int64_t kAlwaysMultiply = 1;
  constexpr int64_t kNeverMultiply = 2;
  constexpr int64_t kMostDirectRows = 25;  // Where PyTorch changes method, unless the mode fixes one.
  const Dim rows = max(a.size(-2), b.size(-2));
  if (p != 2 || mode == kNeverMultiply) return direct_distances(a, b, p);
  if (mode == kAlwaysMultiply || known_lt(kMostDirectRows, rows)) return euclidean_distances(a, b);
  return branch(
      to_value(rows) > kMostDirectRows, [&] { return Values{euclidean_distances(a, b)}; },
      [&] { return Values{direct_distances(a, b, p)}; })[0];
}

Value pdist(Value x, double p) {
  const Dim rows = x.size(0);
  const Value is_above_diagonal = arange_along(rows, 0, 2) < arange_along(rows, 1, 2);
  const Value pairs = op::Compress(flatten(direct_distances(x, x, p)), flatten(is_above_diagonal), {.axis = 0});
  return assume_shape(pairs, {floor_div(rows * (rows - 1), 2)});
}

}  // namespace

Value vector_norm(Value x, double p, const Ints& axes, bool keep_axes) {
  if (is_complex(x.dtype())) x = abs(x);
  require(is_floating(x.dtype()), "a tensor of {} has no norm", x.dtype());
  if (p == 0) return cast(count_nonzero(x, axes, keep_axes), x.dtype());
  if (axes.empty()) return op::Abs(x);
  if (p == 1) return op::ReduceL1(x, ints(axes), {.keepdims = keep_axes ? 1 : 0});
  if (p == 2) return cast(op::ReduceL2(widen(x), ints(axes), {.keepdims = keep_axes ? 1 : 0}), x.dtype());
  if (p == -kInfinity) return amin(op::Abs(x), axes, keep_axes);
  if (p == kInfinity) {
    const Value largest = amax(op::Abs(x), axes, keep_axes);
    return known_lt(0, reduced_count(x, axes)) ? largest : clip(largest, 0, kInfinity);
  }
  return cast(power(reduce_sum(power(op::Abs(widen(x)), p), axes, keep_axes), 1 / p), x.dtype());
}

void register_norms(Registry& r) {
  using Order = std::optional<double>;
  r.add("linalg_vector_norm", norm).complex().layout(ResultLayout::kOwn);
  r.add("norm.ScalarOpt_dim_dtype", norm).complex();
  r.add("norm.Scalar", [](Value x, Order p) { return norm(x, p, {}, false, {}); }).complex();
  r.add("norm.ScalarOpt_dtype", [](Value x, Order p, DType dtype) { return norm(x, p, {}, false, dtype); }).complex();
  r.add("norm.ScalarOpt_dim", [](Value x, Order p, const Ints& dims, bool keep) {
     return norm(x, p, dims, keep, {});
   }).complex();
  r.add("frobenius_norm.dim", [](Value x, const Ints& dims, bool keep) {
     return norm(x, 2, dims, keep, {});
   }).complex();
  r.add("linalg__powsum", power_sum).complex().layout(ResultLayout::kOwn);
  r.add("renorm", renorm).complex();

  r.add("dist", [](Value a, Value b, double p) { return norm(a - b, p, {}, false, {}); })
      .promote(Promote::kCommon)
      .complex();
  r.add("cosine_similarity", cosine_similarity).promote(Promote::kFloat);
  r.add("pairwise_distance", pairwise_distance).promote(Promote::kCommon).complex();
  r.add("cdist _cdist_forward", cdist);
  r.add("_euclidean_dist", euclidean_distances);
  r.add("pdist _pdist_forward", pdist);
}

}  // namespace pt2onnx::lower::math
