// Rounding, remainders and powers.

#include "graph/control.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

Value integers_are_whole(const Node& node) { return is_floating(node.input(0).dtype()) ? Value() : node.input(0); }

Value round_half_to_even(const Node& node) {
  if (const Value whole = integers_are_whole(node)) return whole;
  const Value x = widened(node.input(0));
  const Value below = op::Floor(x), fraction = x - below;
  const Value is_odd = below > op::Floor(below * 0.5) * 2;
  return as_result_of(node, below + cast((fraction > 0.5) | (~(fraction < 0.5) & is_odd), x.dtype()));
}

/// Long division in float64, 24 bits of the quotient at a time, is exact for all float32 operands.
Value float_remainder(Value a, Value b) {
  constexpr double kRadix = 0x1p24;
  constexpr int kDigits = 12;
  const Value dividend = cast(a, DType::kFloat64);
  const Value divisor = minimum(op::Abs(cast(b, DType::kFloat64)), 0x1p200);  // An infinity leaves `a` as it is.
  const Value magnitude = expand(op::Abs(dividend), broadcast(a.shape(), b.shape()));
  const Values done = loop(kDigits, {}, {magnitude, divisor * 0x1p264}, [&](Dim /*digit*/, const Values& state) {
    const Value rest = state[0], unit = state[1];
    return LoopStep{.carried = {rest - op::Floor(rest / unit) * unit, unit / kRadix}};
  });
  return cast(done[0] * op::Sign(dividend), a.dtype());
}

Value remainder(const Node& node) {
  const Value a = node.input(0), b = node.input(1);
  if (a.dtype() == DType::kFloat64) return {};
  const Value rest = is_floating(a.dtype()) ? float_remainder(a, b) : a - a / b * b;
  if (node.get_int("fmod") != 0 || is_unsigned(a.dtype())) return rest;
  const Value signs_differ = b.known_number() > 0 ? rest < 0 : ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0));
  return where(signs_differ, rest + b, rest);
}

Value power_by_squaring(Value base, int64_t exponent) {
  if (exponent == 0) return ones(base.shape(), base.dtype());
  if (exponent == 1) return base;
  const Value root = power_by_squaring(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

Value power_by_loop(Value base, Value exponent) {
  const Value one = ones(broadcast(base.shape(), exponent.shape()), base.dtype());
  const Values done = loop(64, {}, {one, base, op::Abs(exponent)}, [](Dim /*bit*/, const Values& state) {
    const Value square = state[1], rest = state[2] / 2;
    const Value factor = (state[2] - rest * 2) * (square - 1) + 1;
    return LoopStep{.carried = {state[0] * factor, square * square, rest},
                    .keep_going = reduce_sum(cast(rest > 0, DType::kInt32), all_axes(rest)) > 0};
  });
  return done[0] * cast((exponent >= 0) | equal(op::Abs(base), 1), base.dtype());
}

/// Runtimes raise integers through floats, which round what is large.
Value integer_power(const Node& node) {
  if (is_floating(node.input(0).dtype()) || is_floating(node.input(1).dtype())) return {};
  const Value base = cast(node.input(0), DType::kInt64), exponent = cast(node.input(1), DType::kInt64);
  const std::optional<Ints> known = known_ints(exponent);
  if (known && known->size() == 1 && known->front() >= 0) {
    const Value power = power_by_squaring(base, known->front());
    return as_result_of(node, expand(power, broadcast(base.shape(), exponent.shape())));
  }
  return as_result_of(node, power_by_loop(base, exponent));
}

Value power(const Node& node, const Capabilities& target) {
  if (const Value exact = integer_power(node)) return exact;
  const std::optional<double> exponent = node.input(1).known_number();
  if (target.has(Op::kPow) || !exponent || node.input(1).rank() > node.input(0).rank()) return {};
  if (*exponent < 0 || *exponent > 64 || *exponent != static_cast<int>(*exponent)) return {};
  return power_by_squaring(node.input(0), static_cast<int64_t>(*exponent));
}

Value cast_to_known_dtype(const Node& node, const Capabilities& target) {
  const DType dtype = node.output().dtype();
  if (target.profile().absent_dtypes.contains(dtype)) refuse_without_kernel(node, target, to_string(dtype));
  if (!target.gives(Op::kCast, dtype)) refuse_opset(node, target, to_string(dtype));
  return {};
}

}  // namespace

void register_arithmetic_rules(Rulebook& rules) {
  rules.always({Op::kFloor, Op::kCeil, Op::kRound}, integers_are_whole);
  rules.decompose({Op::kRound}, round_half_to_even);
  rules.decompose({Op::kCeil}, [](const Node& node) { return -op::Floor(-node.input(0)); });
  rules.decompose({Op::kMod}, remainder);
  rules.decompose({Op::kPow}, power);
  rules.for_quirk(Quirk::kIntegersThroughFloats, {Op::kPow}, integer_power);
  rules.for_quirk(Quirk::kIntegersThroughFloat32, {Op::kPow}, integer_power);
  rules.decompose({Op::kNeg}, [](const Node& node) {
    const Value x = node.input(0);
    return is_floating(x.dtype()) ? x * -1 : 0 - x;
  });
  rules.decompose({Op::kAbs}, [](const Node& node) { return maximum(node.input(0), -node.input(0)); });
  rules.decompose({Op::kReciprocal},
                  [](const Node& node) { return op::Div(Scalar(1).as(node.input(0).dtype()), node.input(0)); });
  rules.always({Op::kCast}, cast_to_known_dtype);
}

}  // namespace pt2onnx::legalize
