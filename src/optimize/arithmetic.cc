// Arithmetic and logic that fewer nodes can do. Floats are never reassociated, since lowerings rely on each rounding.

#include <cmath>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "optimize/formulas.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

/// A root is never so small that its reciprocal overflows, so this only spares a rounding.
Value divide_by_root(Node& node) {
  for (const auto [x, factor] : both_orders(node)) {
    const Node* reciprocal = sole_producer(factor, Op::kReciprocal);
    if (reciprocal && producer(reciprocal->input(0), Op::kSqrt)) return x / reciprocal->input(0);
  }
  return {};
}

Value subtract_instead_of_negating(Node& node) {
  if (node.op == Op::kSub) {
    const Node* negation = producer(node.input(1), Op::kNeg);
    return negation ? node.input(0) + negation->input(0) : Value();
  }
  for (const auto [x, other] : both_orders(node)) {
    if (const Node* negation = producer(other, Op::kNeg)) return x - negation->input(0);
  }
  return {};
}

Value negate_the_constant(Node& node) {
  for (const auto [x, factor] : both_orders(node)) {
    const Node* negation = producer(x, Op::kNeg);
    if (negation && foldable(factor) && factor.numel() == 1) return negation->input(0) * -factor;
  }
  return {};
}

/// Integers wrap, so their sums and products associate.
Value merge_integer_constants(Node& node) {
  if (!is_integer(node.output().dtype())) return {};
  for (const auto [partial, last] : both_orders(node)) {
    const Node* inner = foldable(last) ? sole_producer(partial, node.op) : nullptr;
    if (!inner) continue;
    for (const auto [x, first] : both_orders(*inner)) {
      const Value both = foldable(first) && !x.constant() ? reapply(node, {first, last}) : Value();
      if (both && both.constant()) return reapply(node, {x, both});
    }
  }
  return {};
}

Value swap_negated_choice(Node& node) {
  const Node* negation = producer(node.input(0), Op::kNot);
  return negation ? op::Where(negation->input(0), node.input(2), node.input(1)) : Value();
}

/// Choosing between 1 and 0 is a cast.
Value cast_instead_of_choosing(Node& node) {
  const bool is_cast = is_all(node.input(1), 1) && is_all(node.input(2), 0) && !is_floating(node.output().dtype());
  return is_cast && node.input(0).shape() == node.output().shape() ? cast(node.input(0), node.output().dtype())
                                                                   : Value();
}

/// Integers have no NaN, so the opposite of a comparison is another.
Value invert_comparison(Node& node) {
  const Node& inner = node.input(0).node();
  if (!has_one_use(node.input(0)) || inner.inputs.size() != 2 || !is_integer(inner.input(0).dtype())) return {};
  if (inner.op == Op::kLessOrEqual) return op::Greater(inner.input(0), inner.input(1));
  return inner.op == Op::kGreaterOrEqual ? op::Less(inner.input(0), inner.input(1)) : Value();
}

/// A flag that was made a number and is compared with 0 or 1 is the flag, or its opposite.
Value compare_flag(Node& node) {
  for (const auto [number, other] : both_orders(node)) {
    const Node* conversion = producer(number, Op::kCast);
    if (!conversion || conversion->input(0).dtype() != DType::kBool || number.shape() != node.output().shape())
      continue;
    if (is_all(other, 1)) return conversion->input(0);
    if (is_all(other, 0)) return ~conversion->input(0);
  }
  return {};
}

template <int kDeciding>
Value decide_logic(Node& node) {
  for (const auto [x, other] : both_orders(node)) {
    if (is_all(other, kDeciding) && is_static(node.output().shape())) {
      return full(node.output().shape(), kDeciding, DType::kBool);
    }
  }
  return {};
}

Value bound_of(const Node& clip, size_t index, double open) {
  return clip.input(index) && !is_all(clip.input(index), open) ? clip.input(index) : Value();
}

/// A lower bound and then an upper one are one Clip.
Value merge_clips(Node& node) {
  const Node& inner = node.input(0).node();
  if (!has_one_use(node.input(0)) || bound_of(node, 1, -INFINITY)) return {};
  if (inner.op == Op::kRelu) return op::Clip(inner.input(0), Scalar(0).as(node.output().dtype()), node.input(2));
  if (inner.op != Op::kClip || bound_of(inner, 2, INFINITY)) return {};
  return op::Clip(inner.input(0), inner.input(1), node.input(2));
}

/// The tensor of a Max or Min, and its bound: a single number that is not NaN.
std::optional<OperandPair> as_bounded(const Node& node) {
  if (node.inputs.size() != 2) return std::nullopt;
  for (const OperandPair operands : both_orders(node)) {
    const std::optional<double> bound = scalar_beside(operands.second, operands.first);
    if (bound && !std::isnan(*bound)) return OperandPair{operands.first, reshape(operands.second, {})};
  }
  return std::nullopt;
}

Value clip_instead_of_max_and_min(Node& node) {
  const std::optional<OperandPair> upper = is_floating(node.output().dtype()) ? as_bounded(node) : std::nullopt;
  const Node* inner = upper ? sole_producer(upper->first, Op::kMax) : nullptr;
  const std::optional<OperandPair> lower = inner ? as_bounded(*inner) : std::nullopt;
  return lower ? op::Clip(lower->first, lower->second, upper->second) : Value();
}

}  // namespace

void add_arithmetic(Patterns& patterns) {
  patterns.add(Op::kMul, divide_by_root);
  patterns.add(Op::kMul, negate_the_constant);
  patterns.add({Op::kAdd, Op::kSub}, subtract_instead_of_negating);
  patterns.add({Op::kAdd, Op::kMul}, merge_integer_constants);
  patterns.add(Op::kWhere, swap_negated_choice);
  patterns.add(Op::kWhere, cast_instead_of_choosing);
  patterns.add(Op::kNot, invert_comparison);
  patterns.add(Op::kEqual, compare_flag);
  patterns.add(Op::kAnd, decide_logic<0>);
  patterns.add(Op::kOr, decide_logic<1>);
  patterns.add(Op::kClip, merge_clips);
  patterns.add(Op::kMin, clip_instead_of_max_and_min);
}

}  // namespace pt2onnx::optimize
