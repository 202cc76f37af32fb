#pragma once

// Resizing by gathering, for what ONNX's Resize would compute differently from PyTorch.

#include <optional>

#include "graph/value.h"

namespace pt2onnx {

enum class Filter : uint8_t { kNearest, kNearestExact, kLinear, kCubic, kLanczos };

constexpr bool is_nearest(Filter filter) { return filter == Filter::kNearest || filter == Filter::kNearestExact; }

struct Resampling {
  Filter filter = Filter::kNearest;
  bool align_corners = false;
  bool antialias = false;
};

/// The weight of Keys's cubic kernel, with parameter `a`, at a distance that is not negative.
Value cubic_weight(Value distance, double a);
/// The parameter of PyTorch's cubic interpolation, unless it is antialiased.
inline constexpr double kCubicCoefficient = -0.75;

/// Gives an axis `count` elements, which lie `step` (a float of rank 0) of the old ones apart.
Value resample(Value x, int64_t axis, Dim count, Value step, const Resampling& how);

}  // namespace pt2onnx
