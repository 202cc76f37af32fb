// Operators on sliding windows: pools, convolutions and Col2Im.

#include <algorithm>
#include <cmath>

#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

constexpr int64_t kFirstSpatialAxis = 2;

/// How windows slide along one axis.
struct Slide {
  Dim size;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
  int64_t overhang = 0;  // The padding beyond `after` with which rounding down gives the windows of `ceil_mode`.

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  Dim room() const { return size + before + after - span(); }
  Dim count() const { return floor_div(room() + overhang, stride) + 1; }
};

/// No window may start in the padding at the end.
int64_t overhang_of_ceil_mode(Slide slide) {
  slide.overhang = std::max<int64_t>(std::min(slide.stride - 1, slide.span() - 1 - slide.after), 0);
  if (!slide.size.is_static()) return slide.overhang;
  return max((slide.count() - 1) * slide.stride - slide.room(), 0).value();
}

bool rounds_up(const Node& node) { return node.find("ceil_mode") != nullptr && node.get_int("ceil_mode") != 0; }

std::vector<Slide> slides_of(const Node& node, const Shape& sizes, const Ints& kernel) {
  const auto attribute = [&](IntsName name, size_t index, int64_t otherwise) {
    const Ints values = node.get_ints(name);
    return values.empty() ? otherwise : values.at(index);
  };
  std::vector<Slide> slides;
  for (size_t i = 0; i < kernel.size(); ++i) {
    slides.push_back({sizes[i], kernel[i], attribute("strides", i, 1), attribute("dilations", i, 1),
                      attribute("pads", i, 0), attribute("pads", kernel.size() + i, 0)});
    if (rounds_up(node)) slides.back().overhang = overhang_of_ceil_mode(slides.back());
  }
  return slides;
}

std::vector<Slide> pool_slides(const Node& node) {
  return slides_of(node, subshape(node.input(0).shape(), kFirstSpatialAxis), node.get_ints("kernel_shape"));
}

/// Turns each spatial axis into two, the windows and their elements. The padding holds `fill`, the overhang `beyond`.
Value all_windows(Value x, const std::vector<Slide>& slides, const Scalar& fill, const Scalar& beyond) {
  for (int64_t i = 0; i < std::ssize(slides); ++i) {
    x = pad_axis(x, kFirstSpatialAxis + i, slides[i].before, slides[i].after, fill);
  }
  for (int64_t i = 0; i < std::ssize(slides); ++i)
    x = pad_axis(x, kFirstSpatialAxis + i, 0, slides[i].overhang, beyond);
  for (int64_t i = std::ssize(slides) - 1; i >= 0; --i) {
    x = windows(x, kFirstSpatialAxis + i, slides[i].count(), slides[i].stride, slides[i].kernel, slides[i].dilation);
  }
  return x;
}

Ints element_axes(Value windowed) {
  Ints axes;
  for (int64_t axis = kFirstSpatialAxis + 1; axis < windowed.rank(); axis += 2) axes.push_back(axis);
  return axes;
}

bool needs_indices(const Node& node) { return node.outputs.size() > 1 && node.output(1).data().uses > 0; }

Values max_pool(const Node& node) {
  const Value x = node.input(0);
  const std::vector<Slide> slides = pool_slides(node);
  const Value candidates = all_windows(x, slides, lowest(x.dtype()), lowest(x.dtype()));
  const Ints axes = element_axes(candidates);
  const Value largest = reduce_max(candidates, axes, true);
  if (!needs_indices(node)) return {squeeze(largest, axes)};
  const Value places = all_windows(positions(x.shape()), slides, x.numel(), x.numel());
  return {squeeze(largest, axes), reduce_min(where(candidates < largest, x.numel(), places), axes)};
}

Value average_pool(const Node& node) {
  const Value x = widened(node.input(0));
  const std::vector<Slide> slides = pool_slides(node);
  const Value terms = all_windows(x, slides, 0, 0);
  const Value plane = ones(join({1, 1}, subshape(x.shape(), kFirstSpatialAxis)), x.dtype());
  const Value counted = all_windows(plane, slides, node.get_int("count_include_pad"), 0);
  return as_result_of(node, reduce_sum(terms, element_axes(terms)) / reduce_sum(counted, element_axes(terms)));
}

bool is_dilated(const Node& node) {
  const Ints dilations = node.get_ints("dilations");
  return std::any_of(dilations.begin(), dilations.end(), [](int64_t dilation) { return dilation != 1; });
}

/// ONNX Runtime refuses such pads, even where a dilated window spans them.
bool has_pads_as_wide_as_kernel(const Node& node) {
  const std::vector<Slide> slides = pool_slides(node);
  return std::any_of(slides.begin(), slides.end(),
                     [](const Slide& slide) { return std::max(slide.before, slide.after) >= slide.kernel; });
}

/// The same pool without `ceil_mode`, which came in opset 10.
Values pool_rounding_down(const Node& node) {
  if (!rounds_up(node)) return {};
  const std::vector<Slide> slides = pool_slides(node);
  // The overhang never counts towards an average, so padding that does count has to become data.
  const bool counts_pads = node.op == Op::kAveragePool && node.get_int("count_include_pad") != 0;
  Node pool{.op = node.op, .inputs = node.inputs, .attributes = node.attributes};
  Ints pads(2 * slides.size());
  for (int64_t i = 0; i < std::ssize(slides); ++i) {
    const Slide& slide = slides[i];
    if (counts_pads) pool.inputs[0] = pad_axis(pool.inputs[0], kFirstSpatialAxis + i, slide.before, slide.after);
    pads[i] = counts_pads ? 0 : slide.before;
    pads[slides.size() + i] = (counts_pads ? 0 : slide.after) + slide.overhang;
  }
  pool.set("pads", pads);
  pool.set("ceil_mode", int64_t{0});
  if (counts_pads) pool.set("count_include_pad", int64_t{0});
  return Builder::current().emit(std::move(pool));
}

/// Before opset 22, `ceil_mode` keeps a last window that starts in the padding.
Values pool_before_22(const Node& node) {
  for (const Slide& slide : pool_slides(node)) {
    const bool has_room = slide.after + slide.stride <= slide.span();
    if (!has_room && slide.count() != ceil_div(slide.room(), slide.stride) + 1) return pool_rounding_down(node);
  }
  return {};
}

/// Only a Pad whose fill has no bit set is merged, and no pool's result tells -0.0 from 0.
Values pool_apart_from_zeros(const Node& node, const Capabilities& target) {
  const Node* pad = producer(node.input(0), Op::kPad);
  if (!pad || pad->get_string("mode") != "constant" || !is_floating(node.input(0).dtype())) return {};
  const double fill = pad->input(2) ? pad->input(2).known_number().value_or(1) : 0;
  if (fill != 0 || std::signbit(fill)) return {};
  // Before opset 11 the fill is an attribute, which is compared as a number.
  const Value x = target.opset() < 11
                      ? Rulebook::get().decomposition(Op::kPad).value()(*pad, target).front()
                      : redo(*pad, {pad->input(0), pad->input(1), Scalar(-0.0).as(node.input(0).dtype())});
  return Builder::current().emit_like(node, {x});
}

/// Adds up, for each place on an axis, the window elements that fall on it. The axis holds kernel * count of them.
Value overlap_and_add(Value x, int64_t axis, const Slide& slide) {
  const Dim count = slide.count();
  const Value tap = arange(slide.kernel);
  const Value offset = arange_along(slide.size, 0, 2) + slide.before - tap * slide.dilation;
  const Value window = offset / slide.stride;
  const Value falls_here = (offset > -1) & (window < count) & equal(window * slide.stride, offset);
  const Value index = where(falls_here, tap * count + window, x.size(axis));
  return reduce_sum(op::Gather(pad_axis(x, axis, 0, 1), index, {.axis = axis}), {axis + 1});
}

/// Col2Im, with the strides, dilations and pads of this node.
Value fold_columns(const Node& node, Value x, const Shape& image, const Ints& kernel) {
  const std::vector<Slide> slides = slides_of(node, image, kernel);
  const Shape planes{x.size(0), floor_div(x.size(1), product(to_shape(kernel)))};
  Shape apart = join(planes, to_shape(kernel)), paired = planes;
  Ints order{0, 1};
  for (int64_t i = 0; i < std::ssize(slides); ++i) {
    apart.push_back(slides[i].count());
    paired.push_back(slides[i].count() * slides[i].kernel);
    order.insert(order.end(), {kFirstSpatialAxis + i, kFirstSpatialAxis + std::ssize(slides) + i});
  }
  x = reshape(transpose(reshape(x, apart), order), paired);
  for (int64_t i = 0; i < std::ssize(slides); ++i) x = overlap_and_add(x, kFirstSpatialAxis + i, slides[i]);
  return x;
}

Value col_to_im(const Node& node) {
  const Shape image = to_dims(node.input(1), {.min = 0});
  return as_result_of(node, fold_columns(node, widened(node.input(0)), image, constant_ints(node, 2)));
}

Value with_bias_of(const Node& node, Value y) {
  return as_result_of(node, node.input(2) ? y + along_axis(widened(node.input(2)), 1, y.rank()) : y);
}

/// One product for each group, whose rows are the windows.
Value convolution(const Node& node) {
  Value x = widened(node.input(0));
  const Value weight = widened(node.input(1));
  const Shape kernel = subshape(weight.shape(), kFirstSpatialAxis);
  const Shape image = subshape(node.output().shape(), kFirstSpatialAxis);
  const int64_t rank = std::ssize(kernel), groups = node.get_int("group");
  const Dim batch = x.size(0), depth = weight.size(1) * product(kernel), width = floor_div(weight.size(0), groups);
  const std::vector<Slide> slides = slides_of(node, image, Ints(kernel.size(), 1));  // For their steps and pads.
  for (int64_t i = 0; i < rank; ++i) x = pad_axis(x, kFirstSpatialAxis + i, slides[i].before, slides[i].after);
  for (int64_t i = rank - 1; i >= 0; --i) {
    x = windows(x, kFirstSpatialAxis + i, image[i], slides[i].stride, kernel[i], slides[i].dilation);
  }
  // From [batch, group, channel, window, element, window, element...].
  Ints order{1, 0};
  for (int64_t i = 0; i < rank; ++i) order.push_back(3 + 2 * i);
  for (int64_t i = 0; i <= rank; ++i) order.push_back(2 + 2 * i);
  x = transpose(reshape(x, join({batch, groups, weight.size(1)}, subshape(x.shape(), kFirstSpatialAxis))), order);
  const Value y = op::MatMul(reshape(x, {groups, batch * product(image), depth}),
                             swap_axes(reshape(weight, {groups, width, depth}), 1, 2));
  const Value planes = transpose(reshape(y, {groups, batch, product(image), width}), {1, 0, 3, 2});
  return with_bias_of(node, reshape(planes, node.output().shape()));
}

/// Each place of the input gives a whole window, and those are added up where they overlap.
Value transposed_convolution(const Node& node) {
  const Value x = widened(node.input(0)), weight = widened(node.input(1));
  const Shape kernel = subshape(weight.shape(), kFirstSpatialAxis);
  if (!is_static(kernel)) return {};
  const int64_t groups = node.get_int("group");
  const Dim batch = x.size(0), places = product(subshape(x.shape(), kFirstSpatialAxis));
  const Dim depth = floor_div(weight.size(0), groups), width = weight.size(1) * product(kernel);
  const Value rows = transpose(reshape(x, {batch, groups, depth, places}), {1, 0, 3, 2});
  const Value y = op::MatMul(reshape(rows, {groups, batch * places, depth}), reshape(weight, {groups, depth, width}));
  const Value columns = transpose(reshape(y, {groups, batch, places, width}), {1, 0, 3, 2});
  return with_bias_of(node, fold_columns(node, reshape(columns, {batch, groups * width, places}),
                                         subshape(node.output().shape(), kFirstSpatialAxis), to_ints(kernel)));
}

}  // namespace

void register_window_rules(Rulebook& rules) {
  rules.decompose({Op::kMaxPool}, max_pool);
  rules.decompose_below(8, Op::kMaxPool, needs_indices);
  rules.decompose_below(10, Op::kMaxPool, is_dilated);
  rules.decompose({Op::kAveragePool}, average_pool);
  rules.decompose_below(19, Op::kAveragePool, is_dilated);
  for (const Op pool : {Op::kMaxPool, Op::kAveragePool}) {
    rules.below(10, {pool}, pool_rounding_down);
    rules.below(22, {pool}, pool_before_22);
    rules.decompose_for_quirk(Quirk::kNarrowPoolPads, pool, has_pads_as_wide_as_kernel);
    rules.for_quirk(Quirk::kPoolsAbsorbZeros, {pool}, pool_apart_from_zeros);
  }
  rules.decompose({Op::kCol2Im}, col_to_im);
  rules.decompose({Op::kConv}, convolution);
  rules.decompose({Op::kConvTranspose}, transposed_convolution);
}

}  // namespace pt2onnx::legalize
