#include "legalize/rules/interpolation.h"

#include "legalize/rules/rules.h"

namespace pt2onnx {
namespace {

/// Keys's kernel. Each of its two pieces is zero at the ends of its interval, so they can be added.
Value cubic_weight(Value distance, double a) {
  const Value near = minimum(distance, 1), far = minimum(maximum(distance, 1), 2);
  return (near * (a + 2) - (a + 3)) * near * near + 1 + (far - 1) * (far - 2) * (far - 2) * a;
}

}  // namespace

Taps taps_around(Value coordinates, const Filter& filter) {
  const DType dtype = coordinates.dtype();
  const int64_t radius = filter.is_cubic ? 2 : 1;
  const Value centre = unsqueeze(coordinates, {-1});
  Value places;
  if (filter.stretch) {
    const Value reach = filter.stretch * radius;
    const Dim count = to_dim(cast(op::Ceil(reach * 2), DType::kInt64), {.min = 1});
    places = op::Floor(centre - reach) + cast(arange(count) + 1, dtype);
  } else {
    places = op::Floor(centre) + cast(ints(iota(1 - radius, radius + 1)), dtype);
  }
  Value distance = op::Abs(places - centre);
  if (filter.stretch) distance = distance / filter.stretch;
  return {places, filter.is_cubic ? cubic_weight(distance, filter.cubic_coefficient) : op::Relu(1 - distance)};
}

Value weighted_gather(Value x, int64_t axis, Value index, Value weights) {
  const Value aligned = unsqueeze(cast(weights, x.dtype()), iota(2, x.rank() - axis + 1));
  return reduce_sum(op::Gather(x, index, {.axis = axis}) * aligned, {axis + 1});
}

}  // namespace pt2onnx
