// Resize and GridSample.

#include <algorithm>
#include <cmath>

#include "graph/interpolation.h"
#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// How one axis of a Resize changes.
struct Zoom {
  Dim from;
  Dim to;
  Value step;  // The distance between results, in input elements.
};

Value scales_of(const Node& node) { return node.input(2) && !node.input(2).known_empty() ? node.input(2) : Value(); }

/// None if the axis stays as it is.
std::optional<Zoom> zoom_of(const Node& node, int64_t axis, DType real) {
  const Dim from = node.input(0).size(axis);
  if (!scales_of(node)) {
    const Dim to = to_dims(node.input(3), {.min = 0})[axis];
    if (to == from) return std::nullopt;
    return Zoom{from, to, Scalar(from).as(real) / to};
  }
  const Value scale = select(scales_of(node), 0, axis);
  const std::optional<double> known = scale.known_number();
  if (known == 1) return std::nullopt;
  const Dim to = known && *known == std::floor(*known) ? from * static_cast<int64_t>(*known)
                                                       : to_dim(cast(scale * from, DType::kInt64), {.min = 0});
  return Zoom{from, to, 1 / cast(scale, real)};
}

Value source_coordinates(const Zoom& zoom, std::string_view mode) {
  const DType real = zoom.step.dtype();
  const Value place = cast(arange(zoom.to), real);
  if (mode == "asymmetric") return place * zoom.step;
  if (mode == "align_corners") return place * (Scalar(zoom.from - 1).as(real) / max(zoom.to - 1, 1));
  const Value centred = (place + 0.5) * zoom.step - 0.5;
  if (mode == "pytorch_half_pixel") return centred * clamp(zoom.to - 1, 0, 1);
  if (mode == "half_pixel_symmetric") return centred + (Scalar(zoom.from) - zoom.step * zoom.to) * 0.5;
  return centred;
}

Value nearest_place(Value coordinates, std::string_view rounding) {
  if (rounding == "floor") return op::Floor(coordinates);
  if (rounding == "ceil") return op::Ceil(coordinates);
  return rounding == "round_prefer_ceil" ? op::Floor(coordinates + 0.5) : op::Ceil(coordinates - 0.5);
}

Filter filter_of(const Node& node) { return node.get_string("mode") == "cubic" ? Filter::kCubic : Filter::kLinear; }

Value resize_axis(const Node& node, Value x, int64_t axis, const Zoom& zoom) {
  const Value coordinates = source_coordinates(zoom, node.get_string("coordinate_transformation_mode"));
  if (node.get_string("mode") == "nearest") {
    const Value place = nearest_place(coordinates, node.get_string("nearest_mode"));
    return op::Gather(x, clamp_index(place, 0, zoom.from - 1), {.axis = axis});
  }
  return blend_along(x, axis, coordinates,
                     {.filter = filter_of(node),
                      .cubic_coefficient = node.get_float("cubic_coeff_a"),
                      .stretch = node.get_int("antialias") != 0 ? maximum(zoom.step, 1) : Value(),
                      .excludes_outside = node.get_int("exclude_outside") != 0});
}

Value resize(const Node& node) {
  if (node.get_string("coordinate_transformation_mode") == "tf_crop_and_resize") return {};
  Value x = node.input(0);
  const bool blends = node.get_string("mode") != "nearest";
  const DType real = blends && x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  if (blends) x = cast(x, real);
  for (const int64_t axis : all_axes(x)) {
    if (const std::optional<Zoom> zoom = zoom_of(node, axis, real)) x = resize_axis(node, x, axis, *zoom);
  }
  return as_result_of(node, blends && !is_floating(node.output().dtype()) ? op::Round(x) : x);
}

/// The scales, if they are all known whole numbers.
std::optional<std::vector<double>> whole_scales(const Node& node) {
  std::vector<double> scales;
  if (const Value given = scales_of(node)) {
    if (given.constant() == nullptr) return std::nullopt;
    scales = given.constant()->doubles();
  } else {
    for (const Dim to : to_dims(node.input(3), {.min = 0})) {
      const Dim from = node.input(0).size(std::ssize(scales)), factor = to == from ? 1 : floor_div(to, max(from, 1));
      if (!factor.is_static() || from * factor != to) return std::nullopt;
      scales.push_back(static_cast<double>(factor.value()));
    }
  }
  const auto is_whole = [](double scale) { return scale >= 1 && scale == std::floor(scale); };
  return std::all_of(scales.begin(), scales.end(), is_whole) ? std::optional(scales) : std::nullopt;
}

/// Before opset 11, the coordinates are unspecified. All that runtimes agree on is to repeat elements.
Value resize_before_11(const Node& node) {
  const std::string_view coordinates = node.get_string("coordinate_transformation_mode");
  const std::string_view rounding = node.get_string("nearest_mode");
  const bool is_plain = coordinates == "asymmetric" && rounding == "floor";
  const bool is_centred = coordinates == "half_pixel" && rounding.starts_with("round");
  const auto scales =
      node.get_string("mode") == "nearest" && (is_plain || is_centred) ? whole_scales(node) : std::nullopt;
  if (!scales) return resize(node);
  if (is_plain && scales_of(node)) return {};
  return op::Resize(node.input(0), {}, constant(DType::kFloat32, {std::ssize(*scales)}, *scales), {},
                    {.coordinate_transformation_mode = "asymmetric", .nearest_mode = "floor"});
}

bool resize_lacks_kernel(const Node& node) {
  const std::string_view mode = node.get_string("mode");
  const int64_t rank = node.input(0).rank();
  return mode == "cubic" ? rank != 2 && rank != 4 : mode == "linear" && (rank < 2 || rank > 5);
}

Value reflect(Value place, Dim size, bool align_corners) {
  const double edge = align_corners ? 0 : -0.5;
  const Value span = Scalar(align_corners ? max(size - 1, 1) : size).as(place.dtype());
  const Value distance = op::Abs(place - edge);
  return span - op::Abs(distance - op::Floor(distance / (span * 2)) * (span * 2) - span) + edge;
}

/// For one axis: indices along a new last axis, into the input with a border of zeros if it has one, and weights.
Taps grid_taps(const Node& node, Value normalized, Dim size) {
  const bool align_corners = node.get_int("align_corners") != 0;
  const std::string_view mode = node.get_string("mode"), padding = node.get_string("padding_mode");
  const auto fold = [&](Value place) { return padding == "reflection" ? reflect(place, size, align_corners) : place; };
  const Value place = align_corners ? (normalized + 1) * 0.5 * (size - 1) : ((normalized + 1) * size - 1) * 0.5;
  Taps taps;
  if (mode == "nearest") {
    taps.places = unsqueeze(op::Round(fold(place)), {-1});
  } else {
    taps = taps_around(place, {filter_of(node)});
    taps.places = fold(taps.places);
  }
  taps.places = padding == "zeros" ? clamp_index(taps.places + 1, 0, size + 1) : clamp_index(taps.places, 0, size - 1);
  return taps;
}

Value grid_sample(const Node& node) {
  Value x = widened(node.input(0));
  const Value grid = widened(node.input(1));
  const Dim batch = x.size(0), channels = x.size(1);
  const Shape results = subshape(grid.shape(), 1, -1);
  const Value points = reshape(grid, {batch, product(results), grid.size(-1)});
  const auto merge_taps = [&](Value pairs) {
    return reshape(pairs, {batch, points.size(1), pairs.size(2) * pairs.size(3)});
  };

  Value index = arange_along(batch, 0, 3), weights;
  for (const int64_t axis : iota(2, x.rank())) {
    const Taps taps = grid_taps(node, select(points, -1, x.rank() - 1 - axis), x.size(axis));
    if (node.get_string("padding_mode") == "zeros") x = pad_axis(x, axis, 1, 1);
    index = merge_taps(unsqueeze(index * x.size(axis), {3}) + unsqueeze(taps.places, {2}));
    weights = weights ? merge_taps(unsqueeze(weights, {3}) * unsqueeze(taps.weights, {2})) : taps.weights;
  }
  const Value pixels = reshape(move_axis(x, 1, -1), {product(without(x.shape(), 1)), channels});
  const Value near = op::Gather(pixels, index);
  const Value y = weights ? reduce_sum(near * unsqueeze(cast(weights, x.dtype()), {3}), {2}) : squeeze(near, {2});
  return as_result_of(node, reshape(swap_axes(y, 1, 2), join({batch, channels}, results)));
}

}  // namespace

void register_resampling_rules(Rulebook& rules) {
  rules.decompose({Op::kResize}, resize);
  rules.decompose_below(19, Op::kResize, [](const Node& node) {
    return node.get_string("coordinate_transformation_mode") == "half_pixel_symmetric";
  });
  rules.decompose_below(18, Op::kResize, [](const Node& node) { return node.get_int("antialias") != 0; });
  rules.below(11, {Op::kResize}, resize_before_11);
  rules.decompose_for_quirk(Quirk::kFewResizeRanks, Op::kResize, resize_lacks_kernel);

  rules.decompose({Op::kGridSample}, grid_sample);
  rules.decompose_below(20, Op::kGridSample, [](const Node& node) { return node.input(0).rank() != 4; });
}

}  // namespace pt2onnx::legalize
