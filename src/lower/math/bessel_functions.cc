// The modified Bessel functions of the first kind.

#include <cmath>

#include "graph/approximate.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/special.h"

namespace pt2onnx::math {
namespace {

/// `exp(-x) I(x)`, by the power series or, for large x, the asymptotic one.
long double scaled_bessel(int order, long double x) {
  constexpr long double kAsymptoticFrom = 30;
  long double sum = 0;
  if (x < kAsymptoticFrom) {
    long double term = order == 0 ? 1 : x / 2;
    for (int k = 1; k <= 80; ++k) {
      sum += term;
      term *= x * x / (4 * k * (k + order));
    }
    return sum * std::exp(-x);
  }
  long double term = 1;
  for (int k = 1; k <= 40; ++k) {
    sum += term;
    term *= ((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * k * x);
  }
  return sum / std::sqrt(2 * std::numbers::pi_v<long double> * x);
}

// These stay of the order of 1 for all x.
long double levelled_i0(long double x) { return scaled_bessel(0, x) * std::sqrt(1 + x); }
long double levelled_i1(long double x) { return scaled_bessel(1, x) * std::sqrt(1 + x) * (1 + x) / x; }

Value i0e(Value x) { return approximate_on_half_line<levelled_i0, 4>(op::Abs(x)) / op::Sqrt(op::Abs(x) + 1); }

Value i1e(Value x) {
  const Value shifted = op::Abs(x) + 1;
  const Value ramp = where(is_inf(x), 0, x / shifted);
  return approximate_on_half_line<levelled_i1, 4>(op::Abs(x)) * ramp / op::Sqrt(shifted);
}

Value bessel_i1(Value x) { return i1e(x) * op::Exp(op::Abs(x)); }

}  // namespace

Value bessel_i0(Value x) { return i0e(x) * op::Exp(op::Abs(x)); }

void register_bessel_functions(Registry& r) {
  r.add("i0 special_i0 special_modified_bessel_i0 prims::bessel_i0", widened<bessel_i0>).promote(Promote::kFloat);
  r.add("special_i1 special_modified_bessel_i1 prims::bessel_i1", widened<bessel_i1>).promote(Promote::kFloat);
  r.add("special_i0e prims::bessel_i0e", widened<i0e>).promote(Promote::kFloat);
  r.add("special_i1e prims::bessel_i1e", widened<i1e>).promote(Promote::kFloat);
}

}  // namespace pt2onnx::math
