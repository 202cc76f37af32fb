#include "lower/nn/resampling.h"

#include <numbers>

#include "lower/lowering.h"
#include "lower/nn/windows.h"

namespace pt2onnx {
namespace {

/// For each element of the result, the places it draws on and their weights: both `[count, taps]`.
struct Taps {
  Value positions;
  Value weights;
};

Value truncated(Value x) { return cast(x, DType::kInt64); }

Value sinc(Value x) {
  const Value angle = x * std::numbers::pi;
  return where(x > 0, op::Sin(angle) / angle, 1);
}

int64_t radius_of(Filter filter) { return filter == Filter::kLinear ? 1 : filter == Filter::kCubic ? 2 : 3; }

Value weight_at(Value offset, const Resampling& how) {
  const Value distance = op::Abs(offset);
  if (how.filter == Filter::kLinear) return maximum(1 - distance, 0);
  if (how.filter == Filter::kCubic) return cubic_weight(distance, how.antialias ? -0.5 : kCubicCoefficient);
  return where(distance < 3, sinc(distance) * sinc(distance / 3), 0);
}

// Taps beyond the ends read the nearest element.
Taps plain_taps(Dim size, Value index, Value step, const Resampling& how) {
  Value source = how.align_corners ? index * step : (index + 0.5) * step - 0.5;
  if (how.filter == Filter::kLinear) source = maximum(source, 0);
  source = unsqueeze(source, {1});
  const int64_t radius = radius_of(how.filter);
  const Value places = op::Floor(source) + cast(ints(iota(1 - radius, radius + 1)), step.dtype());
  return {minimum(maximum(truncated(places), 0), size - 1), weight_at(places - source, how)};
}

// The filter widens as the axis shrinks. Taps beyond the ends are left out, and the rest weigh more.
Taps antialiased_taps(Dim size, Value index, Value step, const Resampling& how) {
  const Value stretch = maximum(step, 1);
  const Value support = stretch * radius_of(how.filter);
  const Value center = (index + 0.5) * step;
  const Value first = maximum(truncated(center - support + 0.5), 0);
  const Value end = minimum(truncated(center + support + 0.5), size);
  const Windows windows{first, end - first, to_dim(truncated(op::Ceil(support)), {.min = 1}) * 2 + 1};
  const Value offsets = cast(windows.positions(), step.dtype()) - unsqueeze(center, {1}) + 0.5;
  const Value weights = where(windows.is_inside(), weight_at(offsets / stretch, how), 0);
  return {windows.positions(), weights / reduce_sum(weights, {1}, true)};
}

}  // namespace

Value cubic_weight(Value distance, double a) {
  const Value near = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  const Value far = (((distance - 5) * distance + 8) * distance - 4) * a;
  return where(distance < 1, near, where(distance < 2, far, 0));
}

Value resample(Value x, int64_t axis, Dim count, Value step, const Resampling& how) {
  const Dim size = x.size(axis);
  const Value index = cast(arange(count), step.dtype());
  if (is_nearest(how.filter)) {
    const Value source = (how.filter == Filter::kNearest ? index : index + 0.5) * step;
    return op::Gather(x, truncated(minimum(source, size - 1)), {.axis = axis});
  }
  const Taps taps = how.antialias ? antialiased_taps(size, index, step, how) : plain_taps(size, index, step, how);
  const Value elements = cast(op::Gather(x, taps.positions, {.axis = axis}), step.dtype());
  return reduce_sum(elements * unsqueeze(taps.weights, iota(axis + 1 - x.rank(), 0)), {axis + 1});
}

}  // namespace pt2onnx
