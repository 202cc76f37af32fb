// Triangular systems, and the Cholesky factorization.

#include "graph/control.h"
#include "lower/linalg/linalg.h"
#include "lower/linalg/matrices.h"
#include "lower/lowering.h"
#include "lower/shape/diagonals.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower {
namespace {

Value solve_from_side(Value a, Value b, bool upper, bool left, bool unitriangular) {
  if (left) return solve_triangular(a, b, {upper, unitriangular});
  return adjoint(solve_triangular(adjoint(a), adjoint(b), {!upper, unitriangular}));
}

Values triangular_solve(Value b, Value a, bool upper, bool transpose, bool unitriangular) {
  const Value solution = solve_triangular(transpose ? adjoint(a) : a, b, {upper != transpose, unitriangular});
  return {solution, with_batch(a, batch_of(b))};
}

/// The lower factor, from the lower triangle. From the first failed step on, it holds NaN.
Value lower_cholesky(Value a) {
  const Value rows = row_numbers(a);
  const Value columns = column_numbers(a);
  return repeat(order_of(a), {a}, [&](Dim k, const Values& state) -> Values {
    const Value rest = state[0];
    const Value root = cast(op::Sqrt(real_part(row(column(rest, k), k))), a.dtype());
    const Value factor = where(rows >= k, column(rest, k) / root, 0);
    return {where(columns > k, rest - factor * adjoint(factor), where(equal(columns, k), factor, rest))};
  })[0];
}

Value cholesky(Value a, bool upper) { return upper ? adjoint(lower_cholesky(adjoint(a))) : lower_cholesky(a); }

Values cholesky_with_info(Value a, bool upper, Ignored /*check_errors*/) {
  const Value factor = cholesky(a, upper);
  return {factor, first_failure(~(real_part(diagonal(factor)) > 0))};
}

Value cholesky_solve(Value b, Value factor, bool upper) {
  const Value lower = upper ? adjoint(factor) : factor;
  return solve_triangular(adjoint(lower), solve_triangular(lower, b, {}), {.is_upper = true});
}

Value cholesky_inverse(Value factor, bool upper) { return cholesky_solve(identity_like(factor), factor, upper); }

}  // namespace

Value solve_triangular(Value matrices, Value right_side, Triangle triangle) {
  const Dim size = order_of(matrices);
  const Value rows = row_numbers(matrices);
  return repeat(size, {with_batch(right_side, batch_of(matrices))}, [&](Dim step, const Values& state) -> Values {
    const Dim k = triangle.is_upper ? size - 1 - step : step;
    const Value x = state[0];
    const Value coefficients = column(matrices, k);
    const Value solved = triangle.has_unit_diagonal ? row(x, k) : row(x, k) / row(coefficients, k);
    const Value is_open = triangle.is_upper ? rows < k : rows > k;
    return {assume_shape(where(is_open, x - coefficients * solved, where(equal(rows, k), solved, x)), x.shape())};
  })[0];
}

void register_triangular(Registry& r) {
  r.add("linalg_solve_triangular", solve_from_side).complex().layout(ResultLayout::kOwn);
  r.add("triangular_solve", triangular_solve).complex().layout(ResultLayout::kOwn);
  r.add("cholesky linalg_cholesky", cholesky).complex().layout(ResultLayout::kOwn);
  r.add("linalg_cholesky_ex", cholesky_with_info).complex().layout(ResultLayout::kOwn);
  r.add("cholesky_solve _cholesky_solve_helper", cholesky_solve).complex().layout(ResultLayout::kOwn);
  r.add("cholesky_inverse", cholesky_inverse).complex().layout(ResultLayout::kOwn);
}

}  // namespace pt2onnx::lower
