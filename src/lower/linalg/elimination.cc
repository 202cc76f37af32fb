// Gaussian elimination with partial pivoting, and what follows from it: solutions, inverses and determinants.

#include <algorithm>
#include <limits>

#include "graph/control.h"
#include "lower/linalg/linalg.h"
#include "lower/linalg/matrices.h"
#include "lower/lowering.h"
#include "lower/shape/diagonals.h"
#include "lower/shape/permutations.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower {
namespace {

/// Both factors in one matrix, as LAPACK packs them, and a column of the rows that were swapped in, counted from 0.
struct Factors {
  Value packed;
  Value swaps;

  static Factors from_lapack(Value packed, Value pivots) {
    return {packed, unsqueeze(cast(pivots, DType::kInt64) - 1, {-1})};
  }
  Value pivots() const { return cast(squeeze(swaps, {-1}) + 1, DType::kInt32); }
  Value info() const { return first_failure(equal(diagonal(packed), 0)); }
};

/// Exchanges row `k` of each matrix with its own row `other`.
Value swap_rows(Value x, Dim k, Value other) {
  const Value rows = row_numbers(x);
  const Value is_other = equal(rows, other);
  const Value other_row = reduce_sum(where(is_other, x, 0), {-2}, true);
  return assume_shape(where(equal(rows, k), other_row, where(is_other, row(x, k), x)), x.shape());
}

/// The size by which LAPACK picks a pivot.
Value pivot_size(Value x) { return is_complex(x.dtype()) ? reduce_sum(op::Abs(view_as_real(x)), {-1}) : op::Abs(x); }

Factors factorize(Value a) {
  const Dim steps = min(a.size(-2), a.size(-1));
  const Value rows = row_numbers(a);
  const Value columns = column_numbers(a);
  const Value no_swaps = zeros(join(batch_of(a), {steps, 1}), DType::kInt64);
  const Values done = repeat(steps, {a, no_swaps}, [&](Dim k, const Values& state) -> Values {
    const Value best = op::ArgMax(where(rows >= k, pivot_size(column(state[0], k)), -1), {.axis = -2});
    const Value x = swap_rows(state[0], k, best);
    const Value pivot = row(column(x, k), k);
    const Value multiples = column(x, k) / where(equal(pivot, 0), 1, pivot);
    const Value below = where(columns > k, x - multiples * row(x, k), where(equal(columns, k), multiples, x));
    return {where(rows > k, below, x), where(equal(row_numbers(no_swaps), k), best, state[1])};
  });
  return {done[0], done[1]};
}

Value permute_rows(Value x, Value swaps, bool undo) {
  const Dim count = swaps.size(-2);
  return repeat(count, {with_batch(x, batch_of(swaps))}, [&](Dim step, const Values& state) -> Values {
    const Dim k = undo ? count - 1 - step : step;
    return {swap_rows(state[0], k, row(swaps, k))};
  })[0];
}

/// X with `A X = B`, or with `X A = B`. `of_adjoint` puts A's adjoint in its place.
Value solve_factored(const Factors& a, Value b, bool left, bool of_adjoint) {
  if (!left) return adjoint(solve_factored(a, adjoint(b), true, !of_adjoint));
  if (!of_adjoint) {
    const Value halfway = solve_triangular(a.packed, permute_rows(b, a.swaps, false), {.has_unit_diagonal = true});
    return solve_triangular(a.packed, halfway, {.is_upper = true});
  }
  const Value flipped = adjoint(a.packed);
  return permute_rows(solve_triangular(flipped, solve_triangular(flipped, b, {}), {true, true}), a.swaps, true);
}

Value solve(Value a, Value b, bool left) {
  if (!holds_vectors(a, b)) return solve_factored(factorize(a), b, left, false);
  return squeeze(solve_factored(factorize(a), unsqueeze(b, {-1}), left, false), {-1});
}

Values solve_with_factors(Value a, Value b, bool left, Ignored /*check_errors*/) {
  const Factors factors = factorize(a);
  return {solve(a, b, left), factors.packed, factors.pivots(), factors.info()};
}

Values solve_with_info(Value a, Value b, bool left, Ignored /*check_errors*/) {
  return {solve(a, b, left), factorize(a).info()};
}

Value lu_solve(Value packed, Value pivots, Value b, bool left, bool of_adjoint) {
  return solve_factored(Factors::from_lapack(packed, pivots), b, left, of_adjoint);
}

Values lu_factor_with_info(Value a, bool pivot, Ignored /*check_errors*/) {
  require(pivot, "PyTorch has no LU factorization without pivoting on the CPU");
  const Factors factors = factorize(a);
  return {factors.packed, factors.pivots(), factors.info()};
}

Values lu_factor(Value a, bool pivot) {
  Values results = lu_factor_with_info(a, pivot, {});
  results.pop_back();
  return results;
}

Values lu_unpack(Value packed, Value pivots, bool unpack_data, bool unpack_pivots) {
  const Dim height = packed.size(-2);
  const Dim steps = min(height, packed.size(-1));
  Values results(3, zeros({0}, packed.dtype()));
  if (unpack_pivots) {
    results[0] = permute_rows(eye(height, height, packed.dtype()), Factors::from_lapack(packed, pivots).swaps, true);
  }
  if (unpack_data) {
    results[1] = tril(slice(packed, -1, 0, steps), -1) + eye(height, steps, packed.dtype());
    results[2] = triu(slice(packed, -2, 0, steps));
  }
  return results;
}

Values lu(Value a, bool pivot) {
  const Values factors = lu_factor(a, pivot);
  return lu_unpack(factors[0], factors[1], true, true);
}

/// The numbers whose product is the determinant.
Value signed_pivots(const Factors& factors) {
  const Value pivots = diagonal(factors.packed);
  return where(equal(squeeze(factors.swaps, {-1}), arange(order_of(factors.packed))), pivots, -pivots);
}

Values determinant_with_factors(Value a) {
  const Factors factors = factorize(a);
  return {reduce_prod(signed_pivots(factors), {-1}), factors.packed, factors.pivots()};
}

Values log_determinant_with_factors(Value a) {
  const Factors factors = factorize(a);
  const Value pivots = signed_pivots(factors);
  return {reduce_prod(call("sgn", {pivots}).value(), {-1}), reduce_sum(op::Log(complex_abs(pivots)), {-1}),
          factors.packed, factors.pivots()};
}

Values signed_log_determinant(Value a) {
  Values results = log_determinant_with_factors(a);
  results.resize(2);
  return results;
}

Value log_determinant(Value a) {
  const Values parts = signed_log_determinant(a);
  if (is_complex(a.dtype())) return op::Log(parts[0]) + cast(parts[1], a.dtype());
  return where(parts[0] < 0, std::numeric_limits<double>::quiet_NaN(), parts[1]);
}

Value tensor_inverse(Value x, int64_t leading) {
  const Shape front = subshape(x.shape(), 0, leading);
  const Shape back = subshape(x.shape(), leading);
  return reshape(inverse(reshape(x, {product(front), product(back)})), join(back, front));
}

Value tensor_solve(Value a, Value b, const std::optional<Ints>& dims) {
  if (dims) a = move_axes(a, *dims, iota(a.rank() - std::ssize(*dims), a.rank()));
  const Shape shape = subshape(a.shape(), b.rank());
  return reshape(solve(reshape(a, {b.numel(), product(shape)}), flatten(b), true), shape);
}

}  // namespace

Value inverse(Value matrices) { return solve_factored(factorize(matrices), identity_like(matrices), true, false); }

void register_elimination(Registry& r) {
  r.add("inverse linalg_inv", inverse).complex().layout(ResultLayout::kOwn);
  r.add("linalg_inv_ex",
        [](Value a, Ignored) {
          return Values{inverse(a), factorize(a).info()};
        })
      .complex()
      .layout(ResultLayout::kOwn);
  r.add("linalg_solve", solve).complex().layout(ResultLayout::kOwn);
  r.add("linalg_solve_ex", solve_with_info).complex().layout(ResultLayout::kOwn);
  r.add("_linalg_solve_ex", solve_with_factors).complex();
  r.add("linalg_lu_solve", lu_solve).complex().layout(ResultLayout::kOwn);
  r.add("lu_solve", [](Value b, Value packed, Value pivots) { return lu_solve(packed, pivots, b, true, false); })
      .complex()
      .layout(ResultLayout::kOwn);
  r.add("linalg_lu_factor", lu_factor).complex().layout(ResultLayout::kOwn);
  r.add("linalg_lu_factor_ex _lu_with_info", lu_factor_with_info).complex().layout(ResultLayout::kOwn);
  r.add("linalg_lu", lu).complex().layout(ResultLayout::kOwn);
  r.add("lu_unpack", lu_unpack).complex().layout(ResultLayout::kOwn);
  r.add("det linalg_det", [](Value a) { return determinant_with_factors(a).front(); })
      .complex()
      .layout(ResultLayout::kOwn);
  r.add("_linalg_det", determinant_with_factors).complex();
  r.add("slogdet linalg_slogdet", signed_log_determinant).complex().layout(ResultLayout::kOwn);
  r.add("_linalg_slogdet", log_determinant_with_factors).complex();
  r.add("logdet", log_determinant).complex();
  r.add("linalg_tensorinv", tensor_inverse).complex().layout(ResultLayout::kOwn);
  r.add("linalg_tensorsolve", tensor_solve).complex().layout(ResultLayout::kOwn);
  // A model cannot raise: a singular matrix gives infinities or NaN instead.
  r.add("_linalg_check_errors", [](Ignored, Ignored, Ignored) { return Values(); });
}

}  // namespace pt2onnx::lower
