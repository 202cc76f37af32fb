// Products and sums over vectors: cross and dot products, traces, Vandermonde matrices and covariances.

#include <algorithm>

#include "graph/checks/checks.h"
#include "lower/linalg/linalg.h"
#include "lower/linalg/matrices.h"
#include "lower/lowering.h"
#include "lower/shape/diagonals.h"
#include "lower/shape/reshapes.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower {
namespace {

Value sum_over(Value x, int64_t axis) { return call("sum.dim_IntList", {x, Ints{axis}}).value(); }

Value cross_along(Value a, Value b, int64_t dim) {
  require(a.rank() == b.rank() && !known_ne(a.size(dim), 3) && !known_ne(b.size(dim), 3),
          "shapes {} and {} have no cross product on axis {}", a.shape(), b.shape(), dim);
  const auto turned = [&](Value x) { return op::Gather(x, ints({1, 2, 0}), {.axis = dim}); };
  return turned(a * turned(b) - turned(a) * b);
}

Value cross(Value a, Value b, std::optional<int64_t> dim) {
  if (dim) return cross_along(a, b, *dim);
  const auto first = std::find(a.shape().begin(), a.shape().end(), Dim(3));
  require(first != a.shape().end(), "shape {} has no axis of size 3", a.shape());
  std::for_each(a.shape().begin(), first, [](Dim size) { check(!Condition::equal(size, 3)); });
  return cross_along(a, b, first - a.shape().begin());
}

Value vector_dot(Value a, Value b, int64_t dim) { return reduce_sum(conjugate(a) * b, {dim}); }

Value increasing_powers(Value x, std::optional<Dim> count) {
  const Value bases = unsqueeze(at_least_1d(cast(x, promote_types(x.dtype(), DType::kInt64))), {-1});
  const Dim columns = count.value_or(x.size(-1));
  const Value factors = where(arange(columns) > 0, bases, 1);
  return call("cumprod", {factors, -1}).value();
}

Value vandermonde(Value x, std::optional<Dim> count, bool increasing) {
  const Value powers = increasing_powers(x, count);
  return increasing ? powers : flip(powers, {-1});
}

/// A single variable's covariance is a scalar.
Value squeezed_if_single(Value matrix) {
  if (matrix.size(0) != 1) check(!Condition::equal(matrix.size(0), 1));
  return matrix.size(0) == 1 ? reshape(matrix, {}) : matrix;
}

Value covariance_matrix(Value x, int64_t correction, std::optional<Value> counts, std::optional<Value> importance) {
  require(x.rank() <= 2, "shape {} is not that of variables and their observations", x.shape());
  const DType dtype = promote_types(x.dtype(), importance ? importance->dtype() : x.dtype());
  const DType real = component_dtype(dtype);
  const Value observations = with_rank(cast(x, dtype), 2);
  Value weights = ones({observations.size(1)}, real);
  if (counts) weights = weights * cast(*counts, real);
  if (importance) weights = weights * cast(*importance, real);
  const Value total = reduce_sum(weights, {0});
  const Value each = cast(weights, dtype);
  const Value centred = observations - reduce_sum(observations * each, {1}, true) / cast(total, dtype);
  const Value lost = importance ? reduce_sum(weights * cast(*importance, real), {0}) / total : Scalar(1).as(real);
  return op::MatMul(centred * each, adjoint(centred)) / cast(maximum(total - lost * correction, 0), dtype);
}

Value covariance(Value x, int64_t correction, std::optional<Value> counts, std::optional<Value> importance) {
  return squeezed_if_single(covariance_matrix(x, correction, counts, importance));
}

Value correlation(Value x) {
  const Value matrix = covariance_matrix(x, 1, {}, {});
  const Value deviations = cast(op::Sqrt(real_part(diagonal(matrix))), matrix.dtype());
  const Value ratios = matrix / deviations / unsqueeze(deviations, {1});
  const auto clamped = [](Value part) { return minimum(maximum(part, -1), 1); };  // Rounding can leave the range.
  return squeezed_if_single(is_complex(x.dtype()) ? view_as_complex(clamped(view_as_real(ratios))) : clamped(ratios));
}

}  // namespace

void register_vector_products(Registry& r) {
  r.add("cross", cross).complex();
  r.add("linalg_cross", cross_along).complex().layout(ResultLayout::kOwn);
  r.add("linalg_vecdot", vector_dot).complex().layout(ResultLayout::kOwn).autocast();
  r.add("trace", [](Value x) { return sum_over(diagonal(x), 0); }).complex();
  r.add("linalg_vander", increasing_powers).complex().layout(ResultLayout::kOwn);
  r.add("vander", vandermonde).complex();
  r.add("cov", covariance).promote(Promote::kFloat, {"fweights", "aweights"}).complex().layout(ResultLayout::kOwn);
  r.add("corrcoef", correlation).promote(Promote::kFloat).complex().layout(ResultLayout::kOwn);
}

}  // namespace pt2onnx::lower
