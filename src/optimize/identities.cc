// Nodes whose result is one of their inputs.

#include <algorithm>

#include "optimize/conditions.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

/// The value, if it can stand for the node's result as it is.
Value if_same_type(Value value, const Node& node) { return value.type() == node.output().type() ? value : Value(); }

/// For the operators that cannot change any element without changing the type.
Value drop_if_type_is_kept(Node& node) { return if_same_type(node.input(0), node); }

template <int kNeutral>
Value drop_neutral_second(Node& node) {
  return is_all(node.input(1), kNeutral) ? if_same_type(node.input(0), node) : Value();
}

template <int kNeutral>
Value drop_neutral_operand(Node& node) {
  for (const auto [x, other] : both_orders(node)) {
    if (if_same_type(x, node) && is_all(other, kNeutral)) return x;
  }
  return {};
}

Value drop_repeated_operand(Node& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(), [&](Value v) { return v == node.input(0); })
             ? node.input(0)
             : Value();
}

Value drop_decided_where(Node& node) {
  if (node.input(1) == node.input(2)) return if_same_type(node.input(1), node);
  const std::optional<bool> condition = known_truth(node.input(0));
  return condition ? if_same_type(node.input(*condition ? 1 : 2), node) : Value();
}

Value drop_involution(Node& node) {
  const Node* inner = producer(node.input(0), node.op);
  return inner ? inner->input(0) : Value();
}

Value drop_idempotent(Node& node) { return producer(node.input(0), node.op) ? node.input(0) : Value(); }

Value drop_ordered_transpose(Node& node) {
  return node.get_ints("perm") == iota(0, node.output().rank()) ? node.input(0) : Value();
}

Value drop_whole_slice(Node& node) {
  const std::optional<Ints> steps = node.input(4) ? known_ints(node.input(4)) : Ints();
  const bool goes_forward = steps && std::all_of(steps->begin(), steps->end(), [](int64_t step) { return step > 0; });
  return goes_forward ? drop_if_type_is_kept(node) : Value();
}

Value drop_single_split(Node& node) { return node.outputs.size() == 1 ? node.input(0) : Value(); }

Value drop_unbounded_clip(Node& node) { return node.input(1) || node.input(2) ? Value() : node.input(0); }

}  // namespace

void add_identities(Patterns& patterns) {
  patterns.add({Op::kIdentity, Op::kCast, Op::kExpand, Op::kTile}, drop_if_type_is_kept);
  patterns.add_where(is_reshaping, drop_if_type_is_kept);
  patterns.add({Op::kAdd, Op::kOr, Op::kXor, Op::kBitwiseOr, Op::kBitwiseXor}, drop_neutral_operand<0>);
  patterns.add({Op::kMul, Op::kAnd}, drop_neutral_operand<1>);
  patterns.add({Op::kSub, Op::kBitShift, Op::kPad}, drop_neutral_second<0>);
  patterns.add({Op::kDiv, Op::kPow}, drop_neutral_second<1>);
  patterns.add({Op::kAnd, Op::kOr, Op::kMax, Op::kMin}, drop_repeated_operand);
  patterns.add({Op::kNot, Op::kNeg, Op::kBitwiseNot}, drop_involution);
  patterns.add({Op::kRelu, Op::kAbs, Op::kFloor, Op::kCeil, Op::kRound, Op::kSign}, drop_idempotent);
  patterns.add(Op::kWhere, drop_decided_where);
  patterns.add(Op::kTranspose, drop_ordered_transpose);
  patterns.add(Op::kSlice, drop_whole_slice);
  patterns.add(Op::kSplit, drop_single_split);
  patterns.add(Op::kClip, drop_unbounded_clip);
}

}  // namespace pt2onnx::optimize
