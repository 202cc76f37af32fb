// Operators on sliding windows: the pools and Col2Im.

#include <algorithm>

#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx {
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
  const auto attribute = [&](const char* name, size_t index, int64_t otherwise) {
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
  pool.set(Attribute::of("pads", pads));
  pool.set(Attribute::of("ceil_mode", int64_t{0}));
  if (counts_pads) pool.set(Attribute::of("count_include_pad", int64_t{0}));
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

Value col_to_im(const Node& node) {
  Value x = widened(node.input(0));
  const Ints kernel = constant_ints(node, 2);
  const std::vector<Slide> slides = slides_of(node, to_dims(node.input(1), {.min = 0}), kernel);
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
  return as_result_of(node, x);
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
  }
  rules.decompose({Op::kCol2Im}, col_to_im);
}

}  // namespace pt2onnx
