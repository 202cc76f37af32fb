// Operators that make tensors from sizes, or give them other shapes.

#include <algorithm>

#include "graph/control.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// Before opset 15, Shape gives all the sizes.
Value shape_before_15(const Node& node) {
  const Value x = node.input(0);
  const int64_t start = node.get_int("start"), end = node.find("end") != nullptr ? node.get_int("end") : x.rank();
  return start == 0 && end >= x.rank() ? Value() : op::Slice(op::Shape(x), ints({start}), ints({end}), ints({0}));
}

/// The target sizes in a form for which it does no harm that 0 means "as the input", if there is one.
std::optional<Shape> without_literal_zeros(const Shape& target, Value x) {
  constexpr int64_t kAnyFactor = 1 << 20;
  if (std::count(target.begin(), target.end(), Dim(-1)) > 0) return target;  // No size beside a -1 can be 0.
  Ints may_be_zero;
  bool is_misread = false;
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    if (known_ne(target[axis], 0)) continue;
    may_be_zero.push_back(axis);
    const bool input_is_zero_too = axis < x.rank() && known_le(x.size(axis), target[axis] * kAnyFactor);
    is_misread = is_misread || !input_is_zero_too;
  }
  if (!is_misread) return target;
  if (may_be_zero.size() == 1) return with_size(target, may_be_zero.front(), -1);
  return std::nullopt;
}

/// Before opset 14, a size of 0 always copies the input's size on that axis.
Value reshape_before_14(const Node& node) {
  if (node.get_int("allowzero") == 0) return {};
  const Value x = node.input(0), target = node.input(1);
  const std::optional<Shape> safe = target.contents() ? without_literal_zeros(*target.contents(), x) : std::nullopt;
  if (safe) return op::Reshape(x, *safe == *target.contents() ? target : sizes(*safe));
  // Gives the input a zero wherever the target has one, so that copying it is right.
  Ints column(node.output().rank(), 1);
  column.front() = -1;
  return op::Reshape(op::Expand(op::Reshape(x, ints(column)), cast(cast(target, DType::kBool), DType::kInt64)), target);
}

Value as_reshape(const Node& node) {
  const Shape& shape = node.output().shape();
  return op::Reshape(node.input(0), sizes(shape), {.allowzero = 1});
}

Value expand_by_tiling(const Node& node, const Capabilities& target) {
  if (!target.has(Op::kTile)) return {};
  const Shape shape = broadcast(node.input(0).shape(), to_dims(node.input(1), {.min = 0}));
  const Value x = unsqueeze(node.input(0), iota(0, std::ssize(shape) - node.input(0).rank()));
  Shape repeats;
  for (const int64_t axis : all_axes(x)) {
    repeats.push_back(shape[axis] == x.size(axis) ? 1 : floor_div(shape[axis], max(x.size(axis), 1)));
  }
  return product(repeats) == 1 ? x : op::Tile(x, sizes(repeats));
}

Value tile_by_expanding(const Node& node, const Capabilities& target) {
  if (!target.has(Op::kExpand)) return {};
  Value x = node.input(0);
  const Shape repeats = to_dims(node.input(1), {.min = 0});
  for (const int64_t axis : all_axes(x)) {
    if (repeats[axis] == 1) continue;
    const Value copies = expand(unsqueeze(x, {axis}), with_inserted(x.shape(), axis, repeats[axis]));
    x = reshape(copies, with_size(x.shape(), axis, x.size(axis) * repeats[axis]));
  }
  return x;
}

Value constant_by_expanding(const Node& node) {
  const Attribute* fill = node.find("value");
  const Value one = fill != nullptr ? constant(*fill->tensor) : zeros({1}, DType::kFloat32);
  return op::Expand(reshape(one, {}), node.input(0));
}

Value constant_of_known_dtype(const Node& node, const Capabilities& target) {
  return target.gives(Op::kConstantOfShape, node.output().dtype()) ? Value() : constant_by_expanding(node);
}

/// 0, 1, ... without Range.
Value count_up_to(Dim count, const Capabilities& target) {
  constexpr int64_t kMostStored = 1 << 16;
  if (count.is_static() && count.value() <= kMostStored) return ints(iota(0, count.value()));
  if (target.has(Op::kNonZero)) return assume_shape(flatten(op::NonZero(ones({count}, DType::kBool))), {count});
  const auto note_iteration = [](Dim iteration, const Values& /*carried*/) {
    return LoopStep{.scanned = {to_value(iteration)}};
  };
  return assume_shape(loop(count, {}, {}, note_iteration).front(), {count});
}

Dim range_length(Value start, Value limit, Value delta) {
  if (is_integer(start.dtype())) return max(ceil_div(to_dim(limit) - to_dim(start), to_dim(delta)), 0);
  const auto exact = [](Value x) { return cast(x, DType::kFloat64); };
  return max(to_dim(cast(op::Ceil((exact(limit) - exact(start)) / exact(delta)), DType::kInt64)), 0);
}

Value range(const Node& node, const Capabilities& target) {
  const Value start = widened(node.input(0)), limit = widened(node.input(1)), delta = widened(node.input(2));
  Value steps = cast(count_up_to(range_length(start, limit, delta), target), start.dtype());
  if (delta.known_number() != 1) steps = steps * delta;
  return as_result_of(node, start.known_number() == 0 ? steps : steps + start);
}

Value triangle(const Node& node) {
  const Value x = node.input(0);
  Value diagonal = arange_along(x.size(-2), 0, 2);
  if (node.input(1)) diagonal = diagonal + reshape(node.input(1), {});
  const Value column = arange(x.size(-1));
  return where(node.get_int("upper") != 0 ? column < diagonal : column > diagonal, 0, x);
}

Value depth_to_space(const Node& node) {
  const Value x = node.input(0);
  const int64_t block = node.get_int("blocksize");
  const Dim batch = x.size(0), channels = floor_div(x.size(1), block * block), height = x.size(2), width = x.size(3);
  const Value blocks = node.get_string("mode") == "DCR"
                           ? transpose(reshape(x, {batch, block, block, channels, height, width}), {0, 3, 4, 1, 5, 2})
                           : transpose(reshape(x, {batch, channels, block, block, height, width}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {batch, channels, height * block, width * block});
}

}  // namespace

void register_shape_rules(Rulebook& rules) {
  rules.below(15, {Op::kShape}, shape_before_15);
  rules.below(14, {Op::kReshape}, reshape_before_14);
  rules.decompose({Op::kFlatten, Op::kSqueeze, Op::kUnsqueeze}, as_reshape);
  rules.below(14, {Op::kIdentity},
              [](const Node& node) { return node.input(0).is_sequence() ? node.input(0) : Value(); });
  rules.decompose({Op::kIdentity}, [](const Node& node) { return node.input(0); });
  rules.decompose({Op::kExpand}, expand_by_tiling);
  rules.decompose({Op::kTile}, tile_by_expanding);
  rules.decompose({Op::kConstantOfShape}, constant_by_expanding);
  rules.always({Op::kConstantOfShape}, constant_of_known_dtype);
  rules.decompose({Op::kRange}, range);
  rules.decompose({Op::kTrilu}, triangle);
  rules.decompose({Op::kDepthToSpace}, depth_to_space);
  rules.decompose_below(11, Op::kDepthToSpace, [](const Node& node) { return node.get_string("mode") != "DCR"; });
}

}  // namespace pt2onnx::legalize
