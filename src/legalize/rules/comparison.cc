// Comparisons, selection and logic.

#include <cmath>
#include <limits>

#include "legalize/bounds.h"
#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

bool may_be_nan(Value x) {
  const std::optional<double> number = x.known_number();
  return is_floating(x.dtype()) && (!number || std::isnan(*number));
}

/// Extends `condition` to where an operand is NaN.
Value or_nan(Value condition, const Values& operands) {
  for (const Value x : operands) {
    if (may_be_nan(x)) condition = condition | op::IsNaN(x);
  }
  return condition;
}

/// Rounding to float64 never reverses an order, and integers that round alike are close enough to subtract.
Value less_on_wide_integers(Value a, Value b) {
  const Value x = cast(a, DType::kFloat64), y = cast(b, DType::kFloat64);
  if (bounds_of(a).is_within(0x1p52) || bounds_of(b).is_within(0x1p52)) return x < y;
  return (x < y) | (~(y < x) & (cast(cast(a - b, DType::kInt64), DType::kFloat64) < 0));
}

Value strict_order(const Node& node, const Capabilities& target) {
  const bool is_less = node.op == Op::kLess;
  const Value low = node.input(is_less ? 0 : 1), high = node.input(is_less ? 1 : 0);
  if (target.has(node.op)) return is_integer(low.dtype()) ? less_on_wide_integers(low, high) : Value();
  if (!target.has(is_less ? Op::kGreater : Op::kLess)) return {};
  return is_less ? op::Greater(high, low) : op::Less(low, high);
}

Value loose_order(const Node& node, const Capabilities& target) {
  const Value a = node.input(0), b = node.input(1);
  const bool is_less = node.op == Op::kLessOrEqual;
  if (is_floating(a.dtype()) && target.takes(Op::kEqual, a.dtype())) return (is_less ? a < b : a > b) | equal(a, b);
  return ~or_nan(is_less ? a > b : a < b, {a, b});
}

Value equal_by_order(const Node& node) {
  const Value a = node.input(0), b = node.input(1);
  return ~or_nan((a < b) | (a > b), {a, b});
}

Value is_nan(const Node& node) {
  const Value x = node.input(0);
  return ~((x < 1) | (x > 0));
}

Value is_inf(const Node& node) {
  const Value x = widened(node.input(0));
  const double largest =
      x.dtype() == DType::kFloat32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const bool negative = node.get_int("detect_negative") != 0, positive = node.get_int("detect_positive") != 0;
  if (negative && positive) return op::Abs(x) > largest;
  if (negative || positive) return negative ? x < -largest : x > largest;
  return full(x.shape(), false, DType::kBool);
}

Value never_on_integers(const Node& node) {
  const Value x = node.input(0);
  return is_floating(x.dtype()) ? Value() : full(x.shape(), false, DType::kBool);
}

Value blend_integers(Value condition, Value a, Value b) { return b + cast(condition, a.dtype()) * (a - b); }

/// Floats are fetched rather than blended, because zero times an infinity is NaN.
Value where_without_where(const Node& node) {
  const Value condition = node.input(0), a = node.input(1), b = node.input(2);
  if (a.dtype() == DType::kBool) return (condition & a) | (~condition & b);
  if (is_integer(a.dtype())) return blend_integers(condition, a, b);
  const Value index = blend_integers(condition, positions(a.shape()), positions(b.shape()) + a.numel());
  return op::Gather(concat({flatten(a), flatten(b)}, 0), index);
}

Value extremum(const Node& node) {
  Value best = node.input(0);
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Value next = node.input(i);
    best = where(or_nan(node.op == Op::kMax ? next > best : next < best, {next}), next, best);
  }
  return best;
}

/// Before opset 8, Max and Min do not broadcast.
Value extremum_before_8(const Node& node) {
  Shape shape;
  for (const Value input : node.inputs) shape = broadcast(shape, input.shape());
  Values inputs = node.inputs;
  for (Value& input : inputs) input = expand(input, shape);
  return inputs == node.inputs ? Value() : redo(node, inputs);
}

Value logic_on_bools(const Node& node) {
  Value result = node.input(0);
  if (result.dtype() != DType::kBool) return {};
  const bool is_and = node.op == Op::kMin || node.op == Op::kMul;
  for (size_t i = 1; i < node.inputs.size(); ++i) result = is_and ? result & node.input(i) : result | node.input(i);
  return result;
}

bool is_unbounded(Value bound) {
  const std::optional<double> number = bound ? bound.known_number() : std::nullopt;
  return !bound || (number && std::isinf(*number));
}

Value clip(const Node& node) {
  Value x = node.input(0);
  const Value low = node.input(1), high = node.input(2);
  if (!is_unbounded(low) || (low && low.known_number() > 0)) x = maximum(x, low);
  if (!is_unbounded(high) || (high && high.known_number() < 0)) x = minimum(x, high);
  return x;
}

/// An omitted bound is the largest finite float, which would clip the infinities.
Value clip_with_both_bounds(const Node& node) {
  const Value x = node.input(0), low = node.input(1), high = node.input(2);
  if (!is_floating(x.dtype()) || (low && high)) return {};
  return op::Clip(x, low ? low : lowest(x.dtype()).as(x.dtype()), high ? high : highest(x.dtype()).as(x.dtype()));
}

/// Before opset 11, the bounds are float32 attributes.
bool clip_needs_inputs(const Node& node) {
  for (const Value bound : {node.input(1), node.input(2)}) {
    const std::optional<double> number = bound ? bound.known_number() : std::nullopt;
    if (!number || *number != static_cast<float>(*number)) return true;
  }
  return !is_floating(node.input(0).dtype());
}

Value sign(const Node& node) {
  const Value x = node.input(0);
  return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
}

Value exclusive_or(const Node& node) {
  const Value a = node.input(0), b = node.input(1);
  return (a | b) & ~(a & b);
}

}  // namespace

void register_comparison_rules(Rulebook& rules) {
  rules.decompose({Op::kLess, Op::kGreater}, strict_order);
  rules.decompose({Op::kLessOrEqual, Op::kGreaterOrEqual}, loose_order);
  rules.decompose({Op::kEqual}, equal_by_order);
  rules.decompose({Op::kIsNaN}, is_nan);
  rules.decompose({Op::kIsInf}, [](const Node& node) {
    const Value never = never_on_integers(node);
    return never ? never : is_inf(node);
  });
  rules.always({Op::kIsNaN, Op::kIsInf}, never_on_integers);
  rules.decompose({Op::kWhere}, where_without_where);
  rules.decompose({Op::kSign}, sign);
  rules.decompose({Op::kXor}, exclusive_or);

  rules.decompose({Op::kMax, Op::kMin}, extremum);
  rules.always({Op::kMax, Op::kMin, Op::kAdd, Op::kMul}, logic_on_bools);
  // A comparison is shorter than casts, and spares sizes the float64 that many toolchains lack.
  rules.below(12, {Op::kMax, Op::kMin},
              [](const Node& node) { return is_integer(node.input(0).dtype()) ? extremum(node) : Value(); });
  rules.below(8, {Op::kMax, Op::kMin}, extremum_before_8);
  rules.decompose({Op::kClip}, clip);
  rules.always({Op::kClip}, clip_with_both_bounds);
  rules.decompose_below(11, Op::kClip, clip_needs_inputs);
}

}  // namespace pt2onnx::legalize
