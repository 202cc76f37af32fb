// The error function, its relatives and their inverses.

#include <cmath>

#include "graph/approximate.h"
#include "graph/series.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

using std::numbers::sqrt2;

/// `erfcx(|x|)`.
Value scaled_tail(Value x) {
  return approximate_on_half_line(op::Abs(x), series::kLevelledErfcx) * 0.5 / (op::Abs(x) + 0.5);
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

/// `erfinv(x)`, given also `1 - x^2` without cancellation.
Value inverse_erf(Value x, Value complement) {
  const Value shifted = kOffset - op::Log(complement);
  const Value t = minimum((op::Log(shifted) - kLogCentre) / kLogRadius, 1);
  return x * op::Sqrt(shifted) * approximate(t, series::kLevelledErfinv);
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

}  // namespace pt2onnx::lower::math
