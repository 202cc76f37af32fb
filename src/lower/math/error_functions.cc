// The error function, its relatives and their inverses.

#include <cmath>

#include "graph/approximate.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::math {
namespace {

using std::numbers::sqrt2;

/// `(1 + 2x) erfcx(x)`, which stays near 1.
long double levelled_erfcx(long double x) {
  constexpr long double kAsymptoticFrom = 20;
  if (x < kAsymptoticFrom) return (1 + 2 * x) * std::exp(x * x) * std::erfc(x);
  long double sum = 0;
  long double term = 1;
  for (int k = 1; k <= 16; ++k) {
    sum += term;
    term *= -(2 * k - 1) / (2 * x * x);
  }
  return (1 + 2 * x) * sum * std::numbers::inv_sqrtpi_v<long double> / x;
}

/// `erfcx(|x|)`.
Value scaled_tail(Value x) {
  return approximate_on_half_line<levelled_erfcx, 4>(op::Abs(x)) * 0.5 / (op::Abs(x) + 0.5);
}

/// Unlike `1 - erf(x)`, it keeps its precision for large x.
Value erfc(Value x) {
  const Value tail = scaled_tail(x) * op::Exp(-(x * x));
  return where(x < 0, 2 - tail, tail);
}

Value erfcx(Value x) { return where(x < 0, op::Exp(x * x) * 2 - scaled_tail(x), scaled_tail(x)); }

Value ndtr(Value x) { return (op::Erf(x / sqrt2) + 1) * 0.5; }

Value log_ndtr(Value x) {
  const Value t = x / sqrt2;
  const Value half_tail = scaled_tail(t) * 0.5;
  return where(x < 0, op::Log(half_tail) - t * t, log1p(-half_tail * op::Exp(-(t * t))));
}

// With w = -log(1 - x^2), `erfinv(x) / (x sqrt(w + 3))` is a smooth function of log(w + 3).
constexpr double kOffset = 3;
constexpr double kLogCentre = 3.86;  // With the radius, it spans w from 0 to beyond that of the least float64.
constexpr double kLogRadius = 2.77;

/// `erf(y) / y` as a function of `u = y^2`, which goes on smoothly below 0.
long double erf_ratio(long double u) {
  if (u >= 1) return std::erf(std::sqrt(u)) / std::sqrt(u);
  long double sum = 0;
  long double term = 2 * std::numbers::inv_sqrtpi_v<long double>;
  for (int k = 0; k < 30; ++k) {
    sum += term / (2 * k + 1);
    term *= -u / (k + 1);
  }
  return sum;
}

/// The w of `x = erf(y)`, as a function of `u = y^2`. Its slope is between 1 and 4 / pi.
long double w_of(long double u) {
  if (u < 1) return -std::log1p(-u * erf_ratio(u) * erf_ratio(u));
  const long double y = std::sqrt(u);
  return u - std::log(levelled_erfcx(y) / (1 + 2 * y) * (1 + std::erf(y)));
}

long double levelled_erfinv(long double t) {
  const long double w = std::exp(kLogCentre + kLogRadius * t) - kOffset;
  long double u = w;
  for (int step = 0; step < 40; ++step) u -= w_of(u) - w;
  return 1 / (erf_ratio(u) * std::sqrt(w + kOffset));
}

/// `erfinv(x)`, given also `1 - x^2` without cancellation.
Value inverse_erf(Value x, Value complement) {
  const Value shifted = kOffset - op::Log(complement);
  const Value t = minimum((op::Log(shifted) - kLogCentre) / kLogRadius, 1);
  return x * op::Sqrt(shifted) * approximate(t, levelled_erfinv);
}

Value erfinv(Value x) { return inverse_erf(x, (1 - x) * (1 + x)); }

Value ndtri(Value p) { return inverse_erf(p * 2 - 1, p * 4 * (1 - p)) * sqrt2; }

}  // namespace

void register_error_functions(Registry& r) {
  constexpr Promote kFloat = Promote::kFloat;
  r.add("erf special_erf prims::erf", op::Erf).promote(kFloat);
  r.add("erfc special_erfc prims::erfc", widened<erfc>).promote(kFloat);
  r.add("special_erfcx prims::erfcx", widened<erfcx>).promote(kFloat);
  r.add("erfinv special_erfinv prims::erf_inv", widened<erfinv>).promote(kFloat);
  r.add("special_ndtr", widened<ndtr>).promote(kFloat);
  r.add("special_log_ndtr", widened<log_ndtr>).promote(kFloat);
  r.add("special_ndtri prims::ndtri", widened<ndtri>).promote(kFloat);
}

}  // namespace pt2onnx::math
