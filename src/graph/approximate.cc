#include "graph/approximate.h"

#include <cmath>

namespace pt2onnx::inline graph {

// Clenshaw's recurrence.
Value approximate(Value t, std::span<const double> series) {
  const double tolerance = t.dtype() == DType::kFloat64 ? 0x1p-53 : 0x1p-24;
  while (series.size() > 2 && std::abs(series.back()) < tolerance) series = series.first(series.size() - 1);
  const Value twice = t * 2;
  Value previous = Scalar(0).as(t.dtype());
  Value current = Scalar(series.back()).as(t.dtype());
  for (size_t k = series.size() - 2; k > 0; --k) {
    const Value next = twice * current + (series[k] - previous);
    previous = current;
    current = next;
  }
  return t * current + (series[0] - previous);
}

Value approximate_on_half_line(Value x, std::span<const double> series) {
  constexpr int kMiddle = 4;  // The x that goes to t = 0.
  return approximate(1 - (2 * kMiddle) / (x + kMiddle), series);
}

}  // namespace pt2onnx::inline graph
