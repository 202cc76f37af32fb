// Expand is left to the broadcasting of its user, or done as late as possible.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

/// Whether the operands still broadcast to the whole of `shape`: each size of it other than 1 is in one of them.
bool span(const std::vector<Shape>& operands, const Shape& shape) {
  for (int64_t back = 1; back <= std::ssize(shape); ++back) {
    const auto has_size = [&](const Shape& s) { return std::ssize(s) >= back && s.end()[-back] == shape.end()[-back]; };
    if (std::none_of(operands.begin(), operands.end(), has_size)) return false;
  }
  return true;
}

/// The part of the shape that broadcasts.
Shape outer_shape(const Node& node, Value value) {
  return node.op == Op::kMatMul ? subshape(value.shape(), 0, -2) : value.shape();
}

/// What the operand is made from, if broadcasting could make it as well.
Value before_broadcast(const Node& node, Value operand) {
  const Value source = operand.node().input(0);
  if (node.op == Op::kMatMul) {
    const bool is_expanded = producer(operand, Op::kExpand) && source.rank() >= 2;
    return is_expanded && subshape(source.shape(), -2) == subshape(operand.shape(), -2) ? source : Value();
  }
  if (producer(operand, Op::kExpand)) return source;
  const bool adds_leading_ones = is_reshaping(operand.node().op) && source.rank() < operand.rank() &&
                                 operand.shape() == join(Shape(operand.rank() - source.rank(), 1), source.shape());
  return adds_leading_ones ? source : Value();
}

Value leave_to_broadcasting(Node& node) {
  if (node.op == Op::kClip || node.inputs.size() < 2) return {};
  if (node.op == Op::kMatMul && std::min(node.input(0).rank(), node.input(1).rank()) < 2) return {};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value source = before_broadcast(node, node.input(i));
    if (!source) continue;
    std::vector<Shape> shapes;
    for (size_t k = 0; k < node.inputs.size(); ++k)
      shapes.push_back(outer_shape(node, k == i ? source : node.input(k)));
    if (span(shapes, outer_shape(node, node.output()))) return reapply_to(node, i, source);
  }
  return {};
}

Value leave_mask_to_broadcasting(Node& node) {
  const Node* expansion = node.input(3) ? producer(node.input(3), Op::kExpand) : nullptr;
  return expansion && expansion->input(0).rank() >= 2 ? reapply_to(node, 3, expansion->input(0)) : Value();
}

/// Whether an Expand may move past the node that uses it: none is added, or what it passes is folded away.
bool is_movable(const Node& expansion) { return has_one_use(expansion.output()) || foldable(expansion.input(0)); }

/// A function of an expanded tensor is the expansion of the function.
Value expand_afterwards(Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* expansion = node.input(i) ? producer(node.input(i), Op::kExpand) : nullptr;
    if (!expansion || !is_movable(*expansion)) continue;
    const Value small = reapply_to(node, i, expansion->input(0));
    if (has_one_use(node.input(i)) || small.constant()) return op::Expand(small, expansion->input(1));
  }
  return {};
}

/// Expands to the shape of the node's result, unless only that result tells its shape.
Value expand_like_result(Value x, const Node& node) {
  return is_known_before(node.output().shape(), node) ? expand(x, node.output().shape()) : Value();
}

Value merge_expansions(Node& node) {
  const Node* inner = producer(node.input(0), Op::kExpand);
  if (!inner) return {};
  const Shape* target = node.input(1).contents();
  if (target && span({inner->input(0).shape(), *target}, node.output().shape())) {
    return reapply_to(node, 0, inner->input(0));
  }
  return has_one_use(node.input(0)) ? expand_like_result(inner->input(0), node) : Value();
}

/// However the copies of one element are moved about, they are copies of it.
Value keep_uniform(Node& node) {
  const Node* expansion = producer(node.input(0), Op::kExpand);
  if (!expansion || expansion->input(0).numel() != 1 || !foldable(expansion->input(0))) return {};
  if (!has_one_use(node.input(0)) && !is_static(node.output().shape())) return {};
  return expand_like_result(reshape(expansion->input(0), {}), node);
}

/// Adding or dropping axes of size 1 around an expanded constant is done to the constant.
Value reshape_before_expanding(Node& node) {
  const Node* expansion = sole_producer(node.input(0), Op::kExpand);
  if (!expansion || !foldable(expansion->input(0))) return {};
  const Value small = expansion->input(0);
  const Value ranked = unsqueeze(small, iota(0, node.input(0).rank() - small.rank()));
  return expand_like_result(reapply_to(node, 0, ranked), node);
}

/// An Expand need not name the sizes that its input has already.
Value shrink_target(Node& node) {
  const Shape* target = node.input(1).contents();
  const Value x = node.input(0);
  if (!target || is_static(*target)) return {};
  Shape smaller = *target;
  for (int64_t back = 1; back <= std::min(x.rank(), std::ssize(smaller)); ++back) {
    if (smaller.end()[-back] == x.size(-back)) smaller.end()[-back] = 1;
  }
  return is_static(smaller) ? op::Expand(x, sizes(smaller)) : Value();
}

}  // namespace

void add_broadcasts(Patterns& patterns) {
  patterns.add_where(is_elementwise, leave_to_broadcasting);
  patterns.add(Op::kMatMul, leave_to_broadcasting);
  patterns.add(Op::kAttention, leave_mask_to_broadcasting);
  patterns.add_where(is_elementwise, expand_afterwards);
  patterns.add(Op::kExpand, merge_expansions);
  patterns.add(Op::kExpand, shrink_target);
  patterns.add_where(is_rearranging, keep_uniform);
  patterns.add({Op::kSlice, Op::kTile}, keep_uniform);
  patterns.add({Op::kSqueeze, Op::kUnsqueeze, Op::kTranspose}, reshape_before_expanding);
}

}  // namespace pt2onnx::optimize
