// Operators that choose each element from among their operands.

#include <cmath>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

Value larger(Value a, Value b) { return a.dtype() == DType::kBool ? a | b : maximum(a, b); }
Value smaller(Value a, Value b) { return a.dtype() == DType::kBool ? a & b : minimum(a, b); }

template <Value (*kChoose)(Value, Value)>
Value ignoring_nan(Value a, Value b) {
  return is_floating(a.dtype()) ? where(is_nan(a), b, where(is_nan(b), a, kChoose(a, b))) : kChoose(a, b);
}

/// Whether Clip can take the bound. It ignores a NaN, which PyTorch spreads.
bool is_plain_bound(const std::optional<Value>& bound) {
  return !bound || (bound->rank() == 0 && !std::isnan(bound->known_number().value_or(kNaN)));
}

Value clamp_between(Value x, std::optional<Value> low, std::optional<Value> high) {
  require(low || high, "clamp needs a minimum or a maximum");
  const bool suits_clip = is_floating(x.dtype()) || (is_integer(x.dtype()) && low && high && x.contents() == nullptr);
  if (suits_clip && is_plain_bound(low) && is_plain_bound(high)) {
    if (low && high) low = minimum(*low, *high);  // Where the bounds cross, the upper one wins.
    return op::Clip(x, low, high);
  }
  if (low) x = larger(x, *low);
  return high ? smaller(x, *high) : x;
}

Value masked_fill(Value x, Value mask, const Operand& fill) {
  return where(is_nonzero(mask), convert(fill, x.dtype()), x);
}

Value choose(Value condition, Value a, Value b) { return where(is_nonzero(condition), a, b); }

Value heaviside(Value x, Value at_zero) {
  if (x.dtype() == DType::kBool) return x | at_zero;
  return where(equal(x, 0), at_zero, cast(x > 0, x.dtype()));
}

}  // namespace

Value clip(Value x, const Scalar& low, const Scalar& high) {
  return op::Clip(x, low.as(x.dtype()), high.as(x.dtype()));
}

void register_selection(Registry& r) {
  constexpr Promote kCommon = Promote::kCommon;
  r.add("maximum max.other prims::maximum", larger).promote(kCommon);
  r.add("minimum min.other prims::minimum", smaller).promote(kCommon);
  r.add("fmax prims::fmax", ignoring_nan<larger>).promote(kCommon);
  r.add("fmin prims::fmin", ignoring_nan<smaller>).promote(kCommon);
  r.add("clamp clamp.Tensor clip clip.Tensor", clamp_between).promote(kCommon);
  r.add("clamp_min clamp_min.Tensor", [](Value x, Value low) { return clamp_between(x, low, {}); }).promote(kCommon);
  r.add("clamp_max clamp_max.Tensor", [](Value x, Value high) { return clamp_between(x, {}, high); }).promote(kCommon);
  r.add("where.self where.Scalar where.ScalarSelf where.ScalarOther", choose).promote(kCommon, {"condition"}).complex();
  r.add("prims::where", choose).promote(kCommon, {"pred"}).complex();
  r.add("masked_fill.Scalar masked_fill.Tensor", masked_fill).complex();
  r.add("heaviside", heaviside).promote(kCommon);
}

}  // namespace pt2onnx::lower::math
