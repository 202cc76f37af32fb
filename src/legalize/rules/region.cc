// RoiAlign, MaxRoiPool and NonMaxSuppression, as loops over the regions.

#include "graph/control.h"
#include "graph/interpolation.h"
#include "legalize/indices.h"
#include "legalize/rules/rules.h"
#include "legalize/special_sources.h"

namespace pt2onnx::legalize {
namespace {

/// One axis of one region.
struct Side {
  Value begin;
  Value end;
  Dim size;  // Of the image.
  int64_t bins;
};

/// What each bin of a side takes from the image. Both have the shape [bins, taps].
using Binning = Taps (*)(const Node& node, const Side& side);
/// Merges axis `axis` of `x`, which holds a bin's taps. The weights are ready to broadcast.
using Merging = Value (*)(Value x, int64_t axis, Value weights);

/// `boxes` has rows of (left, top, right, bottom), and `images` says which image each belongs to.
Value pool_regions(const Node& node, Value boxes, Value images, const Ints& bins, Binning binning, Merging merge) {
  const Value x = widened(node.input(0));
  const Dim regions = boxes.size(0), channels = x.size(1), height = x.size(2), width = x.size(3);
  const Value rows = reshape(x, {x.size(0) * channels * height, width});  // Spares a copy of the image for each region.
  const Value corners = cast(boxes, x.dtype()) * node.get_float("spatial_scale");
  const Values pooled = loop(regions, {}, {}, [&](Dim region, const Values& /*carried*/) {
    const Value box = select(corners, 0, region);
    const Taps down = binning(node, {select(box, 0, 1), select(box, 0, 3), height, bins[0]});
    const Taps across = binning(node, {select(box, 0, 0), select(box, 0, 2), width, bins[1]});
    const Value planes = arange_along(channels, 0, 3) + select(images, 0, region) * channels;
    const Value strips = merge(op::Gather(rows, planes * height + down.places), 2, unsqueeze(down.weights, {2}));
    return LoopStep{.scanned = {merge(op::Gather(strips, across.places, {.axis = 2}), 3, across.weights)}};
  });
  return as_result_of(node, reshape(pooled.front(), {regions, channels, bins[0], bins[1]}));
}

bool is_half_pixel(const Node& node) { return node.get_string("coordinate_transformation_mode") == "half_pixel"; }

Taps sample_bins(const Node& node, const Side& side) {
  const DType real = side.begin.dtype();
  const Value begin = is_half_pixel(node) ? side.begin - 0.5 : side.begin;
  const Value bin = (is_half_pixel(node) ? side.end - side.begin : maximum(side.end - side.begin, 1)) / side.bins;
  const int64_t ratio = node.get_int("sampling_ratio");
  const Dim samples = ratio > 0 ? ratio : to_dim(cast(op::Relu(op::Ceil(bin)), DType::kInt64), {.min = 0});
  const Value places =
      begin + cast(arange_along(side.bins, 0, 2), real) * bin + (cast(arange(samples), real) + 0.5) * bin / samples;
  const Value share = cast(~((places < -1) | (places > side.size)), real) / samples;
  const Taps taps = taps_around(places, {});
  const Shape shape{side.bins, samples * 2};
  return {reshape(clamp_index(taps.places, 0, side.size - 1), shape),
          reshape(taps.weights * unsqueeze(share, {2}), shape)};
}

Value roi_align(const Node& node) {
  if (node.get_string("mode") != "avg") return {};
  return pool_regions(node, node.input(1), node.input(2), {node.get_int("output_height"), node.get_int("output_width")},
                      sample_bins,
                      [](Value x, int64_t axis, Value weights) { return reduce_sum(x * weights, {axis}); });
}

/// Taps beyond a bin's end repeat its last element. The weight is 0 for an empty bin.
Taps cover_bins(const Node& /*node*/, const Side& side) {
  const DType real = side.begin.dtype();
  const auto round_away = [](Value x) { return op::Sign(x) * op::Floor(op::Abs(x) + 0.5); };
  const auto inside = [&](Value x) { return minimum(op::Relu(x), side.size); };
  const Value begin = round_away(side.begin), bin = maximum(round_away(side.end) - begin + 1, 1) / side.bins;
  const Value number = cast(arange_along(side.bins, 0, 2), real);
  const Value low = inside(op::Floor(number * bin) + begin), high = inside(op::Ceil((number + 1) * bin) + begin);
  const Dim longest = to_dim(cast(reduce_max(high - low, {0, 1}), DType::kInt64), {.min = 0});
  const Value places = minimum(low + cast(arange(max(longest, 1)), real), high - 1);
  return {clamp_index(places, 0, side.size - 1), cast(low < high, real)};
}

Value max_roi_pool(const Node& node) {
  const Value rois = node.input(1);
  return pool_regions(
      node, slice(rois, 1, 1, 5), cast(select(rois, 1, 0), DType::kInt64), node.get_ints("pooled_shape"), cover_bins,
      [](Value x, int64_t axis, Value weights) { return reduce_max(where(weights > 0, x, 0), {axis}); });
}

/// Each round keeps the best box that is left, and drops those that it overlaps. It is for one image and one class.
Value non_max_suppression(const Node& node) {
  if (node.input(1).size(0) != 1 || node.input(1).size(1) != 1 || node.input(4)) return {};
  const Value boxes = squeeze(node.input(0), {0}), threshold = reshape(node.input(3), {});
  const Value scores = maximum(squeeze(node.input(1), {0, 1}), least_finite(boxes.dtype()));
  const Dim count = boxes.size(0);
  const Value low = slice(boxes, 1, 0, 2), high = slice(boxes, 1, 2, 4), places = arange(count);
  const auto area = [](Value sides) { return select(sides, 1, 0) * select(sides, 1, 1); };
  const Value areas = area(high - low);
  const Values start{ones({count}, DType::kBool), zeros({count}, DType::kInt64), to_value(0)};
  const Values end = loop(count, {}, start, [&](Dim /*round*/, const Values& state) {
    const Value best = op::ArgMax(where(state[0], scores, lowest(scores.dtype())));
    const auto of_best = [&](Value all) { return op::Gather(all, best); };
    const Value shared = area(maximum(minimum(high, of_best(high)) - maximum(low, of_best(low)), 0));
    const Value is_left =
        state[0] & not_equal(places, best) & ~(shared / (of_best(areas) + areas - shared) > threshold);
    return LoopStep{.carried = {is_left, where(equal(places, state[2]), best, state[1]), state[2] + 1},
                    .keep_going = reduce_max(cast(is_left, DType::kInt32), {0}) > 0};
  });
  const Value kept = slice(end[1], 0, 0, to_dim(end[2], {.min = 0}));
  return pad_axis(unsqueeze(kept, {1}), 1, 2, 0);
}

}  // namespace

void register_region_rules(Rulebook& rules) {
  rules.decompose({Op::kNonMaxSuppression}, non_max_suppression);
  rules.decompose({Op::kRoiAlign}, roi_align);
  // Shifting the boxes would not do: the old operator also widens each to a whole pixel.
  rules.decompose_below(16, Op::kRoiAlign, is_half_pixel);
  rules.decompose({Op::kMaxRoiPool}, max_roi_pool);
}

}  // namespace pt2onnx::legalize
