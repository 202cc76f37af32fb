#include "graph/interpolation.h"

#include <numbers>

#include "graph/algebra.h"
#include "graph/ops.h"

namespace pt2onnx::inline graph {
namespace {

/// Keys's kernel. Each of its two pieces is zero at the ends of its interval, so they can be added.
Value cubic_weight(Value distance, double a) {
  const Value near = minimum(distance, 1), far = minimum(maximum(distance, 1), 2);
  return (near * (a + 2) - (a + 3)) * near * near + 1 + (far - 1) * (far - 2) * (far - 2) * a;
}

Value lobe(Value x) {
  const Value angle = x * std::numbers::pi;
  return where(x > 0, op::Sin(angle) / angle, 1);
}

Value weight_at(Value distance, const Blend& blend) {
  if (blend.filter == Filter::kLinear) return op::Relu(1 - distance);
  if (blend.filter == Filter::kCubic) return cubic_weight(distance, blend.cubic_coefficient);
  return where(distance < 3, lobe(distance) * lobe(distance / 3), 0);
}

}  // namespace

Taps taps_around(Value coordinates, const Blend& blend) {
  const DType dtype = coordinates.dtype();
  const int64_t radius = blend.filter == Filter::kLinear ? 1 : blend.filter == Filter::kCubic ? 2 : 3;
  const Value centre = unsqueeze(coordinates, {-1});
  if (!blend.stretch) {
    const Value places = op::Floor(centre) + cast(ints(iota(1 - radius, radius + 1)), dtype);
    return {places, weight_at(op::Abs(places - centre), blend)};
  }
  const Value reach = blend.stretch * radius;
  const Dim count = to_dim(cast(op::Ceil(reach * 2), DType::kInt64), {.min = 1});
  const Value places = op::Floor(centre - reach) + cast(arange(count) + 1, dtype);
  // A tap out of reach has no weight, but must not read an infinity.
  return {minimum(places, op::Floor(centre + reach)), weight_at(op::Abs(places - centre) / blend.stretch, blend)};
}

Value blend_along(Value x, int64_t axis, Value coordinates, const Blend& blend) {
  const Dim size = x.size(axis);
  auto [places, weights] = taps_around(coordinates, blend);
  if (blend.excludes_outside) weights = weights * cast((places > -1) & (places < size), weights.dtype());
  if (blend.stretch || blend.excludes_outside) weights = weights / reduce_sum(weights, {-1}, true);
  const Value elements = op::Gather(x, clamp_index(places, 0, size - 1), {.axis = axis});
  return reduce_sum(elements * unsqueeze(weights, iota(2, x.rank() - axis + 1)), {axis + 1});
}

Value clamp_index(Value index, Dim low, Dim high) { return cast(minimum(maximum(index, low), high), DType::kInt64); }

}  // namespace pt2onnx::inline graph
