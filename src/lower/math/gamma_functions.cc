// The gamma function's relatives. A recurrence moves the argument to where an asymptotic series holds.
// The two parts partly cancel, so they are computed in float64.

#include <array>
#include <cmath>

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

constexpr int64_t kShift = 10;
/// The Bernoulli numbers B2, B4, ...
constexpr std::array kBernoulli = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};

Value precise(Value x) { return cast(x, DType::kFloat64); }

template <Value (*kFunction)(Value)>
Value in_float64(Value x) {
  return cast(kFunction(precise(x)), x.dtype());
}

template <Value (*kFunction)(Value, Value)>
Value in_float64(Value a, Value b) {
  return cast(kFunction(precise(a), precise(b)), a.dtype());
}

/// x, x + 1, ... on a new last axis: the arguments that the shift passes over.
Value steps_from(Value x) { return unsqueeze(x, {-1}) + precise(arange(kShift)); }

/// The sum over n = 2, 4, ... of `B(n) / divisor(n) / z^n`.
Value bernoulli_series(Value z, double (*divisor)(double n)) {
  const Value step = op::Reciprocal(z * z);
  Value sum = Scalar(0).as(z.dtype());
  for (size_t k = kBernoulli.size(); k > 0; --k) {
    sum = (sum + kBernoulli.at(k - 1) / divisor(2.0 * static_cast<double>(k))) * step;
  }
  return sum;
}

Value is_pole(Value x) { return (x <= 0) & equal(x, op::Floor(x)); }

/// `pi x`, less a whole number of half turns.
Value reduced_angle(Value x) { return (x - nearest_integer(x)) * kPi; }

Value lgamma_of_positive(Value x) {
  const Value z = x + kShift;
  const Value stirling = (z - 0.5) * op::Log(z) - z + std::log(2 * kPi) / 2 +
                         bernoulli_series(z, [](double n) { return n * (n - 1); }) * z;
  return where(equal(x, 1) | equal(x, 2), 0, stirling - reduce_sum(op::Log(steps_from(x)), {-1}));
}

Value lgamma(Value x) {
  const Value is_reflected = x < 0;
  const Value direct = lgamma_of_positive(where(is_reflected, 1 - x, x));
  const Value reflected = op::Log(kPi / op::Abs(op::Sin(reduced_angle(x)))) - direct;
  return where(is_inf(x), kInfinity, where(is_reflected, reflected, direct));
}

Value digamma(Value x) {
  const Value is_reflected = x < 0;
  const Value positive = where(is_reflected, 1 - x, x);
  const Value z = positive + kShift;
  const Value direct = op::Log(z) - 0.5 / z - bernoulli_series(z, [](double n) { return n; }) -
                       reduce_sum(op::Reciprocal(steps_from(positive)), {-1});
  const Value angle = reduced_angle(x);
  const Value reflected = where(is_pole(x), kNaN, direct - op::Sin(angle + kPi / 2) / op::Sin(angle) * kPi);
  return where(equal(x, 0), -op::Reciprocal(x), where(is_reflected, reflected, direct));
}

/// Hurwitz's zeta function for s > 1 and q > 0, by the Euler-Maclaurin formula.
Value zeta_of_positive(Value s, Value q) {
  const Value z = q + kShift;
  Value tail = Scalar(0).as(q.dtype());
  for (size_t k = kBernoulli.size(); k > 0; --k) {
    const double n = 2.0 * static_cast<double>(k);
    tail = tail * ((s + (n - 1)) * (s + n)) / (z * z) + kBernoulli.at(k - 1) / std::tgamma(n + 1);
  }
  return reduce_sum(op::Pow(steps_from(q), unsqueeze(-s, {-1})), {-1}) + op::Pow(z, 1 - s) / (s - 1) +
         op::Pow(z, -s) * (tail * s / z + 0.5);
}

Value zeta(Value s, Value q) {
  q = expand(q, broadcast(s.shape(), q.shape()));
  // The terms with negative bases mirror those from 1 - fraction to -q. They are real only for a whole s.
  const Value fraction = q - op::Floor(q);
  const Value sums = zeta_of_positive(s, stack({where(q < 0, fraction, q), 1 - fraction, 1 - q}, 0));
  const Value mirrored = op::Pow(Scalar(-1).as(s.dtype()), s) * (select(sums, 0, 1) - select(sums, 0, 2));
  const Value regular = select(sums, 0, 0) + where(q < 0, mirrored, 0);
  return where(s < 1, kNaN, where(equal(s, 1) | is_pole(q), kInfinity, regular));
}

Value trigamma(Value x) {
  const Value is_reflected = x < 0.5;
  const Value direct = zeta_of_positive(Scalar(2).as(DType::kFloat64), where(is_reflected, 1 - precise(x), precise(x)));
  // PyTorch rounds the angle, which leaves its poles finite.
  const Value sine = op::Sin(precise(widen(x) * kPi));
  return cast(where(is_reflected, (kPi * kPi) / (sine * sine) - direct, direct), x.dtype());
}

Value polygamma(int64_t order, Value x) {
  require(order >= 0, "the order of polygamma cannot be negative");
  if (order == 0) return in_float64<digamma>(x);
  if (order == 1) return trigamma(x);
  const double s = static_cast<double>(order) + 1;
  return cast(zeta(Scalar(s).as(DType::kFloat64), precise(x)) * (std::tgamma(s) * (order % 2 == 0 ? -1 : 1)),
              x.dtype());
}

Value multivariate_lgamma(Value x, int64_t dimension) {
  require(dimension >= 1, "the dimension of mvlgamma must be at least 1");
  const Value terms = lgamma(unsqueeze(precise(x), {-1}) - precise(arange(dimension)) * 0.5);
  const auto p = static_cast<double>(dimension);
  return cast(reduce_sum(terms, {-1}) + p * (p - 1) / 4 * std::log(kPi), x.dtype());
}

constexpr int64_t kMostTerms = 100'000;
constexpr double kConverged = 1e-15;

/// The sum over n of `x^n / (a (a + 1) ... (a + n))`, which converges quickly for x < a + 1.
Value lower_gamma_series(Value a, Value x) {
  const Value first = expand(op::Reciprocal(a), x.shape());
  return loop(kMostTerms, Scalar(true).as(DType::kBool), {first, first}, [&](Dim n, const Values& state) {
    const Value term = state[1] * x / (a + (n + 1));
    return LoopStep{.carried = {state[0] + term, term}, .keep_going = any(term > state[0] * kConverged, all_axes(x))};
  })[0];
}

/// Legendre's continued fraction for x >= a + 1, by Lentz's method.
Value upper_gamma_fraction(Value a, Value x) {
  const Value first = op::Reciprocal(x + 1 - a);
  const Values initial = {first, first, full_like(x, kInfinity)};
  return loop(kMostTerms, Scalar(true).as(DType::kBool), initial, [&](Dim iteration, const Values& state) {
    const Value n = Scalar(iteration + 1).as(a.dtype());
    const Value numerator = n * (a - n);
    const Value denominator = x + 1 - a + n * 2;
    const Value d = op::Reciprocal(denominator + numerator * state[1]);
    const Value c = denominator + numerator / state[2];
    return LoopStep{.carried = {state[0] * c * d, d, c},
                    .keep_going = any(op::Abs(c * d - 1) > kConverged, all_axes(x))};
  })[0];
}

/// The regularised incomplete gamma functions. Each method gets a harmless argument where the other applies.
template <bool kUpper>
Value incomplete_gamma(Value a, Value x) {
  const Value is_low = x < a + 1;
  const Value factor = op::Exp(a * op::Log(x) - x - lgamma(a));
  const Value series = lower_gamma_series(op::Abs(a), where(is_low, op::Abs(x), 0));
  const Value fraction = upper_gamma_fraction(a, where(is_low | (a < 0), op::Abs(a) * 2 + 100, x));
  const Value is_limit = op::Xor(is_inf(a), is_inf(x)) | where(equal(a, 0), x > 0, equal(x, 0));
  const Value smaller_side = where(is_limit, 0, factor * where(is_low, series, fraction));
  const Value is_lower = (is_low & (a > 0)) | is_inf(a) | equal(x, 0);
  const Value result = where(kUpper ? ~is_lower : is_lower, smaller_side, 1 - smaller_side);
  return where((a < 0) | (x < 0), kNaN, result);
}

}  // namespace

void register_gamma_functions(Registry& r) {
  constexpr Promote kFloat = Promote::kFloat;
  r.add("lgamma special_gammaln prims::lgamma", in_float64<lgamma>).promote(kFloat);
  r.add("digamma special_digamma special_psi prims::digamma", in_float64<digamma>).promote(kFloat);
  r.add("polygamma special_polygamma", polygamma).promote(kFloat);
  r.add("mvlgamma special_multigammaln", multivariate_lgamma).promote(kFloat);
  r.add("special_zeta special_zeta.self_scalar special_zeta.other_scalar prims::zeta", in_float64<zeta>)
      .promote(kFloat);
  r.add("igamma special_gammainc prims::igamma", in_float64<incomplete_gamma<false>>).promote(kFloat);
  r.add("igammac special_gammaincc prims::igammac", in_float64<incomplete_gamma<true>>).promote(kFloat);
}

}  // namespace pt2onnx::lower::math
