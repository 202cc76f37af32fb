// Division with a remainder.

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

Value fmod(Value a, Value b) { return is_floating(a.dtype()) ? op::Mod(a, b, {.fmod = 1}) : a - a / b * b; }

/// Whether rounding the quotient towards zero, which left this remainder, rounded it up.
Value was_rounded_up(Value rest, Value divisor) {
  if (const std::optional<double> known = divisor.known_number()) return *known < 0 ? rest > 0 : rest < 0;
  return rest * op::Sign(divisor) < 0;
}

/// Traced models compute their sizes with tensors, which stay symbolic this way.
std::optional<Value> on_sizes(Value a, Value b, Dim (*operation)(Dim, Dim)) {
  if (a.dtype() != DType::kInt64 || a.rank() != 0 || b.rank() != 0) return std::nullopt;
  if (a.contents() == nullptr || b.contents() == nullptr || b.contents()->front() == 0) return std::nullopt;
  return to_value(operation(a.contents()->front(), b.contents()->front()));
}

/// `floor(a / b)` is one too many when the quotient rounds up to an integer, as that of 1 and 0.1 does.
Value floor_divide_floats(Value a, Value b) {
  const Value rest = fmod(a, b);
  const Value quotient = op::Round((a - rest) / b) - cast(was_rounded_up(rest, b), a.dtype());
  return b.known_number().value_or(0) != 0 ? quotient : where(equal(b, 0), a / b, quotient);
}

Value gcd(Value a, Value b) {
  const Shape shape = broadcast(a.shape(), b.shape());
  const Values initial = {expand(abs(a), shape), expand(abs(b), shape)};
  return loop(std::nullopt, Scalar(true).as(DType::kBool), initial, [](Dim /*iteration*/, const Values& pair) {
    const Value is_done = equal(pair[1], 0);
    const Value rest = fmod(pair[0], where(is_done, 1, pair[1]));
    return LoopStep{.carried = {where(is_done, pair[0], pair[1]), rest}, .keep_going = any(rest, all_axes(rest))};
  })[0];
}

Value lcm(Value a, Value b) { return abs(a / maximum(gcd(a, b), 1) * b); }

}  // namespace

Value floor_divide(Value a, Value b) {
  if (is_floating(a.dtype())) return widened<floor_divide_floats>(a, b);
  if (is_unsigned(a.dtype())) return a / b;
  if (const std::optional<Value> size = on_sizes(a, b, floor_div)) return *size;
  const Value quotient = a / b;
  const Value is_over = b.known_number() > 0 ? quotient * b > a : was_rounded_up(fmod(a, b), b);
  return quotient - cast(is_over, a.dtype());
}

Value remainder(Value a, Value b) {
  if (const std::optional<Value> size = on_sizes(a, b, mod)) return *size;
  if (!is_floating(a.dtype())) return op::Mod(a, b);
  const Value rest = fmod(a, b);
  return where(was_rounded_up(rest, b), rest + b, rest);
}

void register_division(Registry& r) {
  r.add("floor_divide floor_divide.Scalar", floor_divide).promote(Promote::kCommon).traced_numbers();
  r.add("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor prims::remainder", remainder)
      .promote(Promote::kCommon)
      .traced_numbers();
  r.add("fmod.Tensor fmod.Scalar prims::fmod", fmod).promote(Promote::kCommon);
  r.add("gcd prims::gcd", gcd).promote(Promote::kCommon);
  r.add("lcm", lcm).promote(Promote::kCommon);
}

}  // namespace pt2onnx::lower::math
