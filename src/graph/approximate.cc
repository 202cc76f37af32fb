#include "graph/approximate.h"

#include <cmath>
#include <numbers>
#include <vector>

namespace pt2onnx {
namespace {

/// The Chebyshev series of the interpolant, up to its last term that is not below `tolerance`.
std::vector<double> chebyshev_series(long double (*function)(long double), double tolerance) {
  constexpr int kPoints = 96;
  std::vector<long double> sums(kPoints);
  for (int point = 0; point < kPoints; ++point) {
    const long double angle = std::numbers::pi_v<long double> * (point + 0.5L) / kPoints;
    const long double value = function(std::cos(angle));
    for (int k = 0; k < kPoints; ++k) sums[k] += value * std::cos(k * angle) * (k == 0 ? 1 : 2) / kPoints;
  }
  while (sums.size() > 2 && std::abs(sums.back()) < tolerance) sums.pop_back();
  return {sums.begin(), sums.end()};
}

}  // namespace

// Clenshaw's recurrence.
Value approximate(Value t, long double (*function)(long double t)) {
  const std::vector<double> series = chebyshev_series(function, t.dtype() == DType::kFloat64 ? 0x1p-53 : 0x1p-24);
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

}  // namespace pt2onnx
