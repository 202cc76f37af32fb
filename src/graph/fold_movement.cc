// Folding the operators that rearrange or generate elements in a pattern that does not depend on data.

#include <algorithm>

#include "graph/fold_rules.h"
#include "tensor/arithmetic.h"
#include "tensor/views.h"

namespace pt2onnx::inline graph {
namespace {

Constant zero(DType dtype) { return Constant::from_ints(dtype, {}, {0}); }

Constant fold_slice(const FoldedNode& n) {
  const Ints starts = n.input(1).ints();
  const Ints axes = n.has_input(3) ? wrap_axes(n.input(3).ints(), n.rank()) : iota(0, std::ssize(starts));
  const Ints steps = n.has_input(4) ? n.input(4).ints() : Ints(starts.size(), 1);
  Constant result = n.input(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = result.sizes()[axes[i]];
    const int64_t first = std::clamp<int64_t>(starts[i] < 0 ? starts[i] + size : starts[i], 0, size - 1);
    result = sliced(result, axes[i], first, n.sizes[axes[i]], steps[i]);
  }
  return result;
}

Constant fold_concat(const FoldedNode& n) {
  std::vector<Constant> parts;
  for (const Value input : n.node.inputs) parts.push_back(*input.constant());
  return concatenated(parts, n.node.get_int("axis"));
}

Constant fold_tile(const FoldedNode& n) {
  const Constant& source = n.input(0);
  Ints spaced;
  Ints repeated;
  for (int64_t axis = 0; axis < n.rank(); ++axis) {
    const int64_t size = source.sizes()[axis];
    spaced.insert(spaced.end(), {1, size});
    repeated.insert(repeated.end(), {n.sizes[axis] / size, size});
  }
  return reshaped(expanded(reshaped(source, spaced), repeated), n.sizes);
}

/// The position that a padded axis reads at `index`, which may lie outside it.
int64_t padding_source(std::string_view mode, int64_t index, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

Folded pad_one_axis(const FoldedNode& n, const Constant& source, int64_t axis, int64_t before, int64_t after) {
  if (before == 0 && after == 0) return source;
  const std::string_view mode = n.node.get_string("mode");
  const int64_t size = source.sizes()[axis];
  if (mode != "constant") {
    if (before < 0 || after < 0 || size == 0 || n.sizes[axis] > kMostEagerElements) return std::nullopt;
    Ints indices = iota(-before, size + after);
    for (int64_t& index : indices) index = padding_source(mode, index, size);
    return gathered(source, axis, std::move(indices));
  }
  const int64_t kept = size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  if (kept < 0) return std::nullopt;
  const auto border = [&](int64_t length) {
    Ints sizes = source.sizes();
    sizes[axis] = std::max<int64_t>(length, 0);
    return expanded(n.has_input(2) ? reshaped(n.input(2), {}) : zero(n.dtype), sizes);
  };
  return concatenated({border(before), sliced(source, axis, std::max<int64_t>(-before, 0), kept), border(after)}, axis);
}

Folded fold_pad(const FoldedNode& n) {
  const Ints pads = n.input(1).ints();
  Folded result = n.input(0);
  for (int64_t axis = 0; result && axis < n.rank(); ++axis) {
    result = pad_one_axis(n, *result, axis, pads[axis], pads[n.rank() + axis]);
  }
  return result;
}

Constant fold_range(const FoldedNode& n) {
  return with_lane(n.dtype, [&]<typename Lane>(Lane /*lane*/) {
    Lane next = to_lane<Lane>(n.input(0))[0];
    const Lane delta = to_lane<Lane>(n.input(2))[0];
    std::vector<Lane> elements(n.sizes[0]);
    // Runtimes add up the steps too, so their rounding errors are these.
    for (Lane& element : elements) element = std::exchange(next, static_cast<Lane>(wrapping(next) + wrapping(delta)));
    return from_lane(n.dtype, n.sizes, elements);
  });
}

Constant fold_constant_of_shape(const FoldedNode& n) {
  const Attribute* value = n.node.find("value");
  return expanded(value && value->tensor ? reshaped(*value->tensor, {}) : zero(n.dtype), n.sizes);
}

}  // namespace

Folded fold_movement(const FoldedNode& n) {
  switch (n.node.op) {
    case Op::kIdentity:
    case Op::kReshape:
    case Op::kFlatten:
    case Op::kSqueeze:
    case Op::kUnsqueeze:
      return reshaped(n.input(0), n.sizes);
    case Op::kTranspose:
      return transposed(n.input(0), n.node.get_ints("perm"));
    case Op::kExpand:
      return expanded(n.input(0), n.sizes);
    case Op::kViewAsReal:
    case Op::kViewAsComplex:
      return reinterpreted(n.input(0), n.dtype, n.sizes);
    case Op::kSlice:
      return fold_slice(n);
    case Op::kConcat:
      return fold_concat(n);
    case Op::kTile:
      return fold_tile(n);
    case Op::kPad:
      return fold_pad(n);
    case Op::kRange:
      return fold_range(n);
    case Op::kConstantOfShape:
      return fold_constant_of_shape(n);
    default:
      return std::nullopt;
  }
}

}  // namespace pt2onnx::inline graph
