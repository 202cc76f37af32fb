// Powers, the exponential, and products of reflections.

#include <numbers>

#include "graph/control.h"
#include "lower/linalg/linalg.h"
#include "lower/linalg/matrices.h"
#include "lower/lowering.h"
#include "lower/shape/diagonals.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower {
namespace {

Value matrix_power(Value a, int64_t exponent) {
  order_of(a);
  if (exponent == 0) return identity_like(a);
  Value square = exponent < 0 ? inverse(a) : a;
  Value power;
  for (int64_t rest = exponent; rest != 0; rest /= 2) {
    if (rest % 2 != 0) power = power ? op::MatMul(power, square) : square;
    square = op::MatMul(square, square);
  }
  return power;
}

/// Halves each matrix until its Taylor series is short, and squares the result as often.
Value matrix_exponential(Value a) {
  constexpr int kTerms = 14;  // Enough for float64 at a norm of 1/2.
  constexpr int kMostHalvings = 128;
  if (order_of(a) == 0 || a.known_empty()) return a;
  const Value x = cast(a, promote_types(a.dtype(), DType::kFloat64));
  const Value needed = op::Ceil(op::Log(reduce_sum(complex_abs(x), {-2, -1}, true)) / std::numbers::ln2) + 1;
  const Value halvings = where(needed > 0, minimum(needed, kMostHalvings), 0);
  const Value small = x * cast(op::Pow(Scalar(0.5).as(DType::kFloat64), halvings), x.dtype());
  const Value identity = eye(order_of(a), order_of(a), x.dtype());
  Value series = identity + small / kTerms;
  for (int term = kTerms - 1; term > 0; --term) series = identity + op::MatMul(small, series) / term;
  const Dim most = to_dim(reduce_max(pad_axis(flatten(halvings), 0, 0, 1), {0}), {.min = 0});
  const Values squared = repeat(most, {series}, [&](Dim step, const Values& state) -> Values {
    return {where(halvings > step, op::MatMul(state[0], state[0]), state[0])};
  });
  return cast(squared[0], a.dtype());
}

/// Multiplies `x` by Q, or by its adjoint, where Q is the product of the reflections that `geqrf` packs.
Value reflect(Value packed, Value scales, Value x, bool left, bool by_adjoint) {
  if (!left) return adjoint(reflect(packed, scales, adjoint(x), true, !by_adjoint));
  const Dim count = scales.size(-1);
  const Value rows = row_numbers(packed);
  const Value weights = unsqueeze(by_adjoint ? conjugate(scales) : scales, {-2});
  return repeat(count, {with_batch(x, batch_of(packed))}, [&](Dim step, const Values& state) -> Values {
    const Dim k = by_adjoint ? step : count - 1 - step;
    const Value normal = where(rows > k, column(packed, k), cast(equal(rows, k), x.dtype()));
    return {state[0] - normal * (column(weights, k) * op::MatMul(adjoint(normal), state[0]))};
  })[0];
}

Value householder_product(Value packed, Value scales) {
  return reflect(packed, scales, identity_like(packed), true, false);
}

}  // namespace

void register_matrix_functions(Registry& r) {
  r.add("matrix_power linalg_matrix_power", matrix_power).complex().layout(ResultLayout::kOwn);
  r.add("matrix_exp linalg_matrix_exp", matrix_exponential).complex().layout(ResultLayout::kOwn);
  r.add("orgqr linalg_householder_product", householder_product).complex().layout(ResultLayout::kOwn);
  r.add("ormqr", reflect).complex().layout(ResultLayout::kOwn);
}

}  // namespace pt2onnx::lower
