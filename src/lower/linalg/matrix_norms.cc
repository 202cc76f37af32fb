#include <cmath>

#include "lower/linalg/linalg.h"
#include "lower/linalg/matrices.h"
#include "lower/lowering.h"
#include "lower/shape/permutations.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower {
namespace {

using OptionalDType = std::optional<DType>;

Value vector_norm(Value x, const Scalar& order, const std::optional<Ints>& dims, bool keepdim) {
  return call("linalg_vector_norm", {x, order, dims, keepdim}).value();
}

Value extreme(Value x, bool largest) { return call(largest ? "amax" : "amin", {x, Ints{-1}}).value(); }

Value real_singular_values(Value x) {
  if (is_complex(x.dtype())) refuse("singular values of a complex matrix are not supported");
  return singular_values(x);
}

/// `order` is a number, `fro` or `nuc`. The matrices are the last two axes.
Value norm_of_matrices(Value x, const Operand& order) {
  if (order.kind() == Operand::Kind::kString) {
    require(order.string() == "fro" || order.string() == "nuc", "`{}` is no matrix norm", order.string());
    if (order.string() == "fro") return vector_norm(x, 2, Ints{-2, -1}, false);
    return reduce_sum(real_singular_values(x), {-1});
  }
  const double p = order.scalar().to_double();
  require(std::abs(p) == 1 || std::abs(p) == 2 || std::isinf(p), "{} is no matrix norm", p);
  if (x.known_empty()) return zeros(batch_of(x), component_dtype(x.dtype()));
  if (std::abs(p) == 2) return extreme(real_singular_values(x), p > 0);
  return extreme(reduce_sum(complex_abs(x), {std::isinf(p) ? -1 : -2}), p > 0);
}

Value matrix_norm(Value x, const Operand& order, const Ints& dims, bool keepdim, OptionalDType dtype) {
  require(dims.size() == 2, "a matrix norm needs two axes");
  const Value norm = norm_of_matrices(move_axes(cast(x, dtype.value_or(x.dtype())), dims, {-2, -1}), order);
  return keepdim ? unsqueeze(norm, dims) : norm;
}

Value norm(Value x, const Operand& order, const std::optional<Ints>& dims, bool keepdim, OptionalDType dtype) {
  const int64_t axes = dims && !dims->empty() ? std::ssize(*dims) : x.rank();
  if (!order.is_none() && (axes == 2 || order.kind() == Operand::Kind::kString)) {
    return matrix_norm(x, order, dims.value_or(all_axes(x)), keepdim, dtype);
  }
  return vector_norm(cast(x, dtype.value_or(x.dtype())), order.is_none() ? 2 : order.scalar(), dims, keepdim);
}

Value condition_number(Value a, const Operand& order) {
  if (a.known_empty()) return zeros(batch_of(a), component_dtype(a.dtype()));
  const bool is_number = order.kind() == Operand::Kind::kScalar;
  if (order.is_none() || (is_number && std::abs(order.scalar().to_double()) == 2)) {
    const Value values = real_singular_values(a);
    const bool inverted = is_number && order.scalar().is(-2);
    return extreme(values, !inverted) / extreme(values, inverted);
  }
  const Value number = norm_of_matrices(a, order) * norm_of_matrices(inverse(a), order);
  return where(op::IsNaN(number), highest(number.dtype()), number);  // A singular matrix.
}

}  // namespace

void register_matrix_norms(Registry& r) {
  r.add("linalg_matrix_norm linalg_matrix_norm.str_ord", matrix_norm).complex().layout(ResultLayout::kOwn);
  r.add("linalg_norm linalg_norm.ord_str", norm).complex().layout(ResultLayout::kOwn);
  r.add("linalg_cond linalg_cond.p_str", condition_number).complex().layout(ResultLayout::kOwn);
  r.add("nuclear_norm", [](Value x, bool keepdim) { return matrix_norm(x, "nuc", {0, 1}, keepdim, {}); });
  r.add("nuclear_norm.dim",
        [](Value x, const Ints& dims, bool keepdim) { return matrix_norm(x, "nuc", dims, keepdim, {}); });
}

}  // namespace pt2onnx::lower
