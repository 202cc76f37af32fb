#include "lower/nn/windows.h"

#include "lower/nn/layers.h"

namespace pt2onnx::lower {

Value Windows::positions() const {
  return unsqueeze(first, {-1}) + minimum(arange(longest), unsqueeze(count - 1, {-1})) * step;
}

Value Windows::is_inside() const { return arange(longest) < unsqueeze(count, {-1}); }

Value window_sums(Value x, int64_t axis, const Windows& windows) {
  const Value elements = op::Gather(x, windows.positions(), {.axis = axis});
  const Value is_inside = unsqueeze(windows.is_inside(), iota(axis + 1 - x.rank(), 0));
  return reduce_sum(where(is_inside, elements, 0), {axis + 1});
}

Value place_of_maximum(Value x) {
  const Value place = op::ArgMax(x, {.axis = -1});
  if (!is_floating(x.dtype())) return place;
  const Value last_nan = reduce_max(where(op::IsNaN(x), arange(x.size(-1)), -1), {-1}, true);
  return where(last_nan < 0, place, last_nan);
}

Values window_maxima(Value x, const std::vector<Windows>& axes) {
  const Shape planes = subshape(axes[0].first.shape(), 0, -1);
  const int64_t rank = std::ssize(axes);
  Shape counts;
  Dim window_size = 1;
  Value positions;  // [planes..., windows on each axis..., elements on each axis...]
  for (int64_t i = 0; i < rank; ++i) {
    const Windows& windows = axes[static_cast<size_t>(i)];
    counts.push_back(windows.first.size(-1));
    window_size = window_size * windows.longest;
    const Shape spread = with_size(with_size(Shape(2 * axes.size(), 1), i, counts.back()), rank + i, windows.longest);
    const Value along = reshape(windows.positions(), join(planes, spread));
    positions = positions ? positions * x.size(i + 2) + along : along;
  }
  const Value listed = reshape(positions, join(planes, {product(counts) * window_size}));
  const Value elements = planes.empty() ? op::Gather(flatten_planes(x), listed, {.axis = 2})
                                        : op::GatherElements(flatten_planes(x), listed, {.axis = 2});
  const Shape by_window = with_spatial_shape(x, join(counts, {window_size}));
  const Value candidates = reshape(elements, by_window);
  const Value all_positions = expand(reshape(positions, join(planes, subshape(by_window, 2))), by_window);
  return {call("amax", {candidates, Ints{-1}}).value(),
          squeeze(op::GatherElements(all_positions, place_of_maximum(candidates), {.axis = -1}), {-1})};
}

}  // namespace pt2onnx::lower
