// Slice, Split and Pad.

#include <algorithm>

#include "graph/interpolation.h"
#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

struct Stretch {
  int64_t axis;
  Dim begin;
  Dim end;
  Dim step;

  bool fits_attributes() const { return begin.is_static() && end.is_static() && step == 1; }
};

std::vector<Stretch> stretches_of(const Node& node) {
  const Shape begins = to_dims(node.input(1)), ends = to_dims(node.input(2));
  const Shape steps = node.input(4) ? to_dims(node.input(4)) : Shape(begins.size(), 1);
  const Ints axes = node.input(3) ? constant_ints(node, 3) : iota(0, std::ssize(begins));
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    stretches.push_back({wrap_axis(axes[i], node.input(0).rank()), begins[i], ends[i], steps[i]});
  }
  return stretches;
}

/// A bound that may count from the end, as a place between `low` and `high`.
Dim place_of(Dim bound, Dim size, Dim low, Dim high) {
  constexpr int64_t kOpenEnd = int64_t{1} << 60;
  if (known_le(kOpenEnd, bound)) return high;
  if (known_le(bound, -kOpenEnd)) return min(low, high);
  if (!known_le(0, bound)) bound = bound - size * clamp(bound, -1, 0);
  return min(max(bound, low), high);
}

Value gather_stretch(Value x, const Stretch& stretch) {
  const Dim size = x.size(stretch.axis), step = stretch.step;
  const Dim backwards = -clamp(step, -1, 0);  // 1 or 0.
  const Dim begin = place_of(stretch.begin, size, 0, size - backwards);
  const Dim end = place_of(stretch.end, size, -backwards, size - backwards);
  Value index = arange(max(ceil_div(end - begin, step), 0));
  if (step != 1) index = index * step;
  return op::Gather(x, begin == 0 ? index : index + begin, {.axis = stretch.axis});
}

Value slice_by_gathering(const Node& node, const Capabilities& target) {
  Value x = node.input(0);
  for (const Stretch& stretch : stretches_of(node)) {
    const bool stays = target.has(Op::kSlice) && stretch.fits_attributes();
    x = stays ? op::Slice(x, sizes({stretch.begin}), sizes({stretch.end}), ints({stretch.axis}))
              : gather_stretch(x, stretch);
  }
  return x;
}

/// Before opset 10, the bounds are attributes and there are no steps.
bool slice_needs_inputs(const Node& node) {
  if (node.input(1).constant() == nullptr || node.input(2).constant() == nullptr) return true;
  const std::optional<Ints> steps = node.input(4) ? known_ints(node.input(4)) : Ints{};
  return !steps || std::any_of(steps->begin(), steps->end(), [](int64_t step) { return step != 1; });
}

/// Given constant bounds, opset 10 infers that a dynamic axis keeps its size, and ONNX Runtime plans memory by that.
Value slice_in_opset_10(const Node& node, const Capabilities& target) {
  if (target.opset() != 10 || !node.input(1).constant() || !node.input(2).constant()) return {};
  Value x = node.input(0);
  const std::vector<Stretch> stretches = stretches_of(node);
  const auto is_misread = [&](const Stretch& stretch) { return !x.size(stretch.axis).is_static(); };
  if (std::none_of(stretches.begin(), stretches.end(), is_misread)) return {};
  for (const Stretch& stretch : stretches) x = gather_stretch(x, stretch);
  return x;
}

Values split_by_slicing(const Node& node) {
  const Value x = node.input(0);
  const int64_t axis = node.get_int("axis");
  Values pieces;
  Dim begin = 0;
  for (const Dim length : to_dims(node.input(1), {.min = 0})) {
    pieces.push_back(slice(x, axis, begin, begin + length));
    begin = begin + length;
  }
  return pieces;
}

Value pad_with_constant(Value x, int64_t axis, Dim before, Dim after, Value fill) {
  const auto border = [&](Dim width) { return expand(fill, with_size(x.shape(), axis, width)); };
  Values parts{x};
  if (before != 0) parts.insert(parts.begin(), border(before));
  if (after != 0) parts.push_back(border(after));
  return concat(parts, axis);
}

Value pad_with_own_elements(Value x, int64_t axis, Dim before, Dim after, std::string_view mode) {
  if (before == 0 && after == 0) return x;
  const Dim size = x.size(axis);
  Value index = arange(before + size + after) - before;
  if (mode == "edge") {
    index = clamp_index(index, 0, size - 1);
  } else if (mode == "wrap") {
    index = op::Mod(index, to_value(size));
  } else {
    const Value last = to_value(size - 1);
    index = last - op::Abs(last - op::Mod(index, to_value(max(size * 2 - 2, 1))));
  }
  return op::Gather(x, index, {.axis = axis});
}

/// Negative pads remove elements.
Value crop(Value x, int64_t axis, Dim before, Dim after) {
  if (known_le(0, before) && known_le(0, after)) return x;
  return slice(x, axis, max(-before, 0), x.size(axis) + min(after, 0));
}

Value pad(const Node& node) {
  Value x = node.input(0);
  const Value fill = node.input(2) ? reshape(node.input(2), {}) : Scalar(0).as(x.dtype());
  const std::string_view mode = node.get_string("mode");
  const Shape pads = to_dims(node.input(1));
  for (const int64_t axis : all_axes(x)) {
    const Dim before = pads[axis], after = pads[x.rank() + axis];
    x = mode == "constant"
            ? crop(pad_with_constant(x, axis, max(before, 0), max(after, 0), fill), axis, before, after)
            : pad_with_own_elements(crop(x, axis, before, after), axis, max(before, 0), max(after, 0), mode);
  }
  return x;
}

/// Before opset 11, the pads are an attribute, and the fill a float32 one.
bool pad_needs_inputs(const Node& node) {
  const std::optional<double> fill = node.input(2) ? node.input(2).known_number() : 0.0;
  return node.input(1).constant() == nullptr || !fill || *fill != static_cast<float>(*fill);
}

/// In a loop, a start that changes from round to round would be a size.
Value window_by_gathering(const Node& node) {
  const std::optional<Ints> axes = node.input(3) ? known_ints(node.input(3)) : std::nullopt;
  const bool is_forwards = !node.input(4) || known_ints(node.input(4)) == Ints{1};
  if (node.scope->parent == nullptr || node.input(1).constant() || !axes || axes->size() != 1 || !is_forwards)
    return {};
  const Value x = node.input(0);
  const int64_t axis = axes->front();
  if (!node.output().size(axis).is_static()) return {};
  return op::Gather(x, maximum(from_front(node.input(1), x.size(axis)), 0) + arange(node.output().size(axis)),
                    {.axis = axis});
}

}  // namespace

void register_slicing_rules(Rulebook& rules) {
  rules.for_quirk(Quirk::kSizesOnTheHost, {Op::kSlice}, window_by_gathering);
  rules.decompose({Op::kSlice}, slice_by_gathering);
  rules.below(11, {Op::kSlice}, slice_in_opset_10);
  rules.decompose_below(10, Op::kSlice, slice_needs_inputs);
  rules.decompose({Op::kSplit}, split_by_slicing);
  rules.decompose_below(13, Op::kSplit, [](const Node& node) { return node.input(1).constant() == nullptr; });
  rules.decompose({Op::kPad}, pad);
  rules.decompose_below(19, Op::kPad, [](const Node& node) { return node.get_string("mode") == "wrap"; });
  rules.decompose_below(11, Op::kPad, pad_needs_inputs);
}

}  // namespace pt2onnx::legalize
