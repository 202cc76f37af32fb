// torchvision's operators on boxes and regions. The pooling ones' second results serve the backward pass, and are not
// provided.

#include <algorithm>
#include <cmath>

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

Value nms(Value boxes, Value scores, double threshold) {
  if (threshold < 0) refuse("ONNX's NonMaxSuppression takes no negative threshold");
  if (boxes.known_empty()) return zeros({0}, DType::kInt64);
  // torchvision compares float32 overlaps with a float64 threshold, so that is rounded down.
  auto limit = static_cast<float>(std::min(threshold, 1.0));
  if (limit > threshold) limit = std::nextafter(limit, 0.0F);
  const DType real = boxes.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Value kept =
      op::NonMaxSuppression(unsqueeze(cast(boxes, real), {0}), unsqueeze(cast(scores, real), {0, 1}), ints({INT32_MAX}),
                            constant(real, {1}, {real == DType::kFloat64 ? threshold : limit}));
  return select(kept, 1, 2);
}

// A region is (image, x1, y1, x2, y2).
Value images_of(Value regions) { return cast(select(regions, 1, 0), DType::kInt64); }

// ONNX takes the scale as an attribute, so one that is only known at run time is applied to the corners.
Value corners_of(Value regions, const Scalar& scale, DType dtype) {
  const Value corners = slice(cast(regions, dtype), 1, 1, 5);
  return scale.is_known() ? corners : corners * scale;
}

double attribute_of(const Scalar& scale) { return scale.is_known() ? scale.to_double() : 1; }

Value roi_align(Value x, Value regions, const Scalar& scale, int64_t height, int64_t width, int64_t sampling_ratio,
                bool aligned) {
  if (regions.known_empty()) return zeros({0, x.size(1), height, width}, x.dtype());
  return op::RoiAlign(x, corners_of(regions, scale, x.dtype()), images_of(regions),
                      {.coordinate_transformation_mode = aligned ? "half_pixel" : "output_half_pixel",
                       .output_height = height,
                       .output_width = width,
                       .sampling_ratio = std::max<int64_t>(sampling_ratio, 0),
                       .spatial_scale = attribute_of(scale)});
}

Values roi_pool(Value x, Value regions, const Scalar& scale, int64_t height, int64_t width) {
  if (regions.known_empty()) return {zeros({0, x.size(1), height, width}, x.dtype()), Value()};
  regions = cast(regions, x.dtype());
  if (!scale.is_known()) regions = concat({slice(regions, 1, 0, 1), corners_of(regions, scale, x.dtype())}, 1);
  return {op::MaxRoiPool(x, regions, {.pooled_shape = {height, width}, .spatial_scale = attribute_of(scale)}), Value()};
}

// In the position-sensitive forms, each bin reads channels of its own.
Dim channels_per_bin(Value x, int64_t bins) {
  require(bins > 0 && !known_ne(mod(x.size(1), bins), 0), "cannot divide {} channels among {} bins", x.size(1), bins);
  return floor_div(x.size(1), bins);
}

Values ps_roi_align(Value x, Value regions, const Scalar& scale, int64_t height, int64_t width,
                    int64_t sampling_ratio) {
  const int64_t bins = height * width;
  const Shape leading = {regions.size(0), channels_per_bin(x, bins)};
  const Value all =
      reshape(roi_align(x, regions, scale, height, width, sampling_ratio, true), join(leading, {bins * bins}));
  return {reshape(op::Gather(all, arange(bins) * (bins + 1), {.axis = 2}), join(leading, {height, width})), Value()};
}

// `[regions, bins, size]`: 1 where a bin covers a pixel. `corner` is the column of the regions' start on this axis.
Value bin_coverage(Value regions, const Scalar& scale, int64_t corner, int64_t bins, Dim size) {
  const auto rounded = [&](int64_t column) {
    const Value edge = unsqueeze(select(regions, 1, column), {1, 2}) * scale;
    return op::Sign(edge) * op::Floor(op::Abs(edge) + 0.5);
  };
  const Value start = rounded(corner);
  const Value bin_size = maximum(rounded(corner + 2) - start, 1) / bins;
  const Value bin = cast(arange_along(bins, 0, 2), regions.dtype());
  const auto clipped = [&](Value offset) { return minimum(maximum(start + offset, 0), size - 1); };
  const Value pixel = cast(arange(size), regions.dtype());
  return cast((pixel >= clipped(op::Floor(bin * bin_size))) & (pixel < clipped(op::Ceil((bin + 1) * bin_size))),
              regions.dtype());
}

Values ps_roi_pool(Value x, Value regions, const Scalar& scale, int64_t height, int64_t width) {
  const DType wide = computation_dtype(x.dtype());
  regions = cast(regions, wide);
  const Shape by_bin = join({x.size(0), channels_per_bin(x, height * width), height, width}, spatial_shape(x));
  const Value planes = op::Gather(reshape(cast(x, wide), by_bin), images_of(regions));
  const Value rows = unsqueeze(bin_coverage(regions, scale, 2, height, x.size(2)), {1, 3});
  const Value columns = unsqueeze(bin_coverage(regions, scale, 1, width, x.size(3)), {1, 2});
  const Value sums = reduce_sum(squeeze(op::MatMul(planes, unsqueeze(columns, {-1})), {-1}) * rows, {-1});
  return {cast(sums / maximum(reduce_sum(rows, {-1}) * reduce_sum(columns, {-1}), 1), x.dtype()), Value()};
}

}  // namespace

void register_detection(Registry& r) {
  constexpr std::string_view kFirstOnly = "Only the first result is provided.";
  r.add("torchvision::nms", nms).limit("No negative threshold.");
  r.add("torchvision::roi_align", roi_align);
  r.add("torchvision::roi_pool", roi_pool).limit(kFirstOnly);
  r.add("torchvision::ps_roi_align", ps_roi_align).limit(kFirstOnly);
  r.add("torchvision::ps_roi_pool", ps_roi_pool).limit(kFirstOnly);
}

}  // namespace pt2onnx::lower
