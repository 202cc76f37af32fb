// Types of the operators that move, select or repeat elements.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/infer/rules.h"

namespace pt2onnx::inline graph::infer {
namespace {

// No tensor is this long, so a bound past it means "to the end".
constexpr int64_t kFar = int64_t{1} << 60;

Shape reshaped(const Node& node) {
  const Shape& from = node.input(0).shape();
  Shape shape = elements_of(node.input(1));
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && node.get_int("allowzero") == 0) shape[i] = from.at(i);
  }
  if (const auto open = std::find(shape.begin(), shape.end(), Dim(-1)); open != shape.end()) {
    *open = 1;
    const Dim others = product(shape);
    require(others != 0, "the size -1 is ambiguous beside a size of 0");
    *open = floor_div(product(from), others);
  }
  require(!is_static(from) || !is_static(shape) || product(from) == product(shape), "shape {} cannot become {}", from,
          elements_of(node.input(1)));
  return shape;
}

Shape squeezed(Node& node) {
  Shape shape = node.input(0).shape();
  Ints ones;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) ones.push_back(axis);
  }
  Ints axes = axes_of(node, 1, std::ssize(shape), ones);
  std::sort(axes.rbegin(), axes.rend());
  for (const int64_t axis : axes) {
    merge_equal(shape.at(axis), 1);
    shape.erase(shape.begin() + axis);
  }
  return shape;
}

Shape unsqueezed(Node& node) {
  Shape shape = node.input(0).shape();
  Ints axes = axes_of(node, 1, std::ssize(shape) + node.input(1).numel().value(), {});
  std::sort(axes.begin(), axes.end());
  for (const int64_t axis : axes) shape = with_inserted(shape, axis, 1);
  return shape;
}

Shape transposed(Node& node) {
  const Value x = node.input(0);
  Ints order = wrap_axes(node.get_ints("perm"), x.rank());
  const Ints axes = iota(0, x.rank());
  if (order.empty()) order.assign(axes.rbegin(), axes.rend());
  require(std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()),
          "{} is no order of the axes of shape {}", to_shape(order), x.shape());
  if (!order.empty()) node.set("perm", order);
  Shape shape;
  for (const int64_t axis : order) shape.push_back(x.size(axis));
  return shape;
}

Shape concatenated(Node& node) {
  check_same_dtype(node);
  Shape shape = node.input(0).shape();
  const int64_t axis = axis_of(node, std::ssize(shape));
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Shape& next = node.input(i).shape();
    require(next.size() == shape.size(), "shapes {} and {} cannot be joined", node.input(0).shape(), next);
    for (int64_t k = 0; k < std::ssize(shape); ++k) {
      shape[k] = k == axis ? shape[k] + next[k] : merge_equal(shape[k], next[k]);
    }
  }
  return shape;
}

Types pieces(Node& node) {
  const Value x = node.input(0);
  const int64_t axis = axis_of(node, x.rank());
  Types types;
  for (const Dim length : elements_of(node.input(1))) types.push_back({x.dtype(), with_size(x.shape(), axis, length)});
  return types;
}

/// A slice's bound counted from the front, but not yet clamped.
Dim from_front(Dim bound, Dim size) {
  if (bound.is_static() && bound.value() > kFar) return size;
  if (bound.is_static() && bound.value() < -kFar) return -1;
  if (known_le(0, bound)) return bound;
  return known_lt(bound, 0) ? size + bound : Dim::unknown();
}

Dim slice_length(Dim size, Dim begin, Dim end, Dim step) {
  require(step != 0, "the step of a slice is 0");
  begin = max(from_front(begin, size), 0);
  end = from_front(end, size);
  if (known_le(0, step)) return ceil_div(max(min(end, size) - begin, 0), min(step, kFar));
  if (!step.is_static()) return Dim::unknown();
  return ceil_div(max(min(begin, size - 1) - max(end, -1), 0), -max(step, -kFar));
}

Shape sliced(Node& node) {
  Shape shape = node.input(0).shape();
  const Shape begins = elements_of(node.input(1));
  const Shape ends = elements_of(node.input(2));
  const Ints axes = axes_of(node, 3, std::ssize(shape), iota(0, std::ssize(begins)));
  node.inputs.resize(5);
  if (!node.input(4)) node.inputs[4] = ints(Ints(axes.size(), 1));
  const Shape steps = elements_of(node.input(4));
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = slice_length(shape[axes[i]], begins.at(i), ends.at(i), steps.at(i));
  }
  return shape;
}

Shape tiled(const Node& node) {
  Shape shape = node.input(0).shape();
  const Shape repeats = elements_of(node.input(1));
  ensure(repeats.size() == shape.size(), "Tile is given {} repeats for shape {}", repeats.size(), shape);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i] * repeats[i];
  return shape;
}

Shape padded(const Node& node) {
  Shape shape = node.input(0).shape();
  const Shape pads = elements_of(node.input(1));
  ensure(pads.size() == 2 * shape.size(), "Pad is given {} pads for shape {}", pads.size(), shape);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i] + pads[i] + pads[i + shape.size()];
  return shape;
}

Shape gathered(Node& node) {
  const Shape& shape = node.input(0).shape();
  const int64_t axis = axis_of(node, std::ssize(shape));
  return join(join(subshape(shape, 0, axis), node.input(1).shape()), subshape(shape, axis + 1));
}

Shape gathered_nd(const Node& node) {
  const Value indices = node.input(1);
  const int64_t used = node.get_int("batch_dims") + indices.size(-1).value();
  return join(subshape(indices.shape(), 0, -1), subshape(node.input(0).shape(), used));
}

/// The shape of a selection along the optional `axis`, or of the flattened tensor.
Shape selected(Node& node) {
  const Value x = node.input(0);
  if (node.find("axis") == nullptr) return {Dim::unknown()};
  return with_size(x.shape(), axis_of(node, x.rank()), Dim::unknown());
}

Types unique(Node& node) {
  const Value x = node.input(0);
  const Shape shape = selected(node);
  const Dim count = node.find("axis") == nullptr ? x.numel() : x.size(node.get_int("axis"));
  const ValueType each{DType::kInt64, {Dim::unknown()}};
  return {{x.dtype(), shape}, each, {DType::kInt64, {count}}, each};
}

ValueType one_hot(Node& node) {
  const Value indices = node.input(0);
  const Dim depth = is_integer(node.input(1).dtype()) ? elements_of(node.input(1)).front() : Dim::unknown();
  return {node.input(2).dtype(), with_inserted(indices.shape(), axis_of(node, indices.rank() + 1), depth)};
}

Shape depth_to_space(const Node& node) {
  const Value x = node.input(0);
  const int64_t block = node.get_int("blocksize");
  return {x.size(0), floor_div(x.size(1), block * block), x.size(2) * block, x.size(3) * block};
}

Shape flattened(Node& node) {
  const Shape& shape = node.input(0).shape();
  const int64_t axis = node.get_int("axis") == std::ssize(shape) ? std::ssize(shape) : axis_of(node, std::ssize(shape));
  return {product(subshape(shape, 0, axis)), product(subshape(shape, axis))};
}

Shape shape_length(Node& node) {
  const Shape& shape = node.input(0).shape();
  const int64_t end = node.find("end") != nullptr ? node.get_int("end") : INT64_MAX;
  return {subshape(shape, node.get_int("start"), end).size()};
}

/// For the operators whose one result has their first input's dtype.
std::optional<Shape> moved_shape(Node& node) {
  const Value x = node.input(0);
  switch (node.op) {
    case Op::kReshape:
      return reshaped(node);
    case Op::kFlatten:
      return flattened(node);
    case Op::kSqueeze:
      return squeezed(node);
    case Op::kUnsqueeze:
      return unsqueezed(node);
    case Op::kTranspose:
      return transposed(node);
    case Op::kConcat:
      return concatenated(node);
    case Op::kSlice:
      return sliced(node);
    case Op::kExpand:
      return broadcast(x.shape(), elements_of(node.input(1)));
    case Op::kTile:
      return tiled(node);
    case Op::kPad:
      return padded(node);
    case Op::kDepthToSpace:
      return depth_to_space(node);
    case Op::kGather:
      return gathered(node);
    case Op::kGatherElements:
      axis_of(node, x.rank());
      ensure(x.rank() == node.input(1).rank(), "GatherElements is given {} and {}", x.type(), node.input(1).type());
      return node.input(1).shape();
    case Op::kGatherND:
      return gathered_nd(node);
    case Op::kCompress:
      return selected(node);
    case Op::kScatterElements:
      axis_of(node, x.rank());
      require(x.rank() == node.input(1).rank() && x.rank() == node.input(2).rank(), "{} is scattered into {} by {}",
              node.input(2).type(), x.type(), node.input(1).type());
      [[fallthrough]];
    case Op::kScatterND:
      ensure(x.dtype() == node.input(2).dtype(), "{} is scattered into {}", node.input(2).dtype(), x.dtype());
      [[fallthrough]];
    case Op::kTrilu:
      return x.shape();
    default:
      return std::nullopt;
  }
}

}  // namespace

Types movement(Node& node) {
  const Value x = node.input(0);
  if (std::optional<Shape> shape = moved_shape(node)) return {{x.dtype(), *std::move(shape)}};
  switch (node.op) {
    case Op::kShape:
      return {{DType::kInt64, shape_length(node)}};
    case Op::kSplit:
      return pieces(node);
    case Op::kConstantOfShape: {
      const Attribute* fill = node.find("value");
      return {{fill != nullptr && fill->tensor ? fill->tensor->dtype() : DType::kFloat32, elements_of(x)}};
    }
    case Op::kOneHot:
      return {one_hot(node)};
    case Op::kNonZero:
      return {{DType::kInt64, {x.rank(), Dim::unknown()}}};
    case Op::kUnique:
      return unique(node);
    case Op::kViewAsReal:
      return {{component_dtype(x.dtype()), join(x.shape(), {2})}};
    case Op::kViewAsComplex:
      require(x.rank() > 0 && !known_ne(x.size(-1), 2), "shape {} does not hold complex numbers", x.shape());
      return {{complex_dtype(x.dtype()), subshape(x.shape(), 0, -1)}};
    default:
      return {};
  }
}

}  // namespace pt2onnx::inline graph::infer
