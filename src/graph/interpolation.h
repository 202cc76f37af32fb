#pragma once

// Interpolating by gathers, for the lowerings and the legaliser alike.

#include "graph/value.h"

namespace pt2onnx::inline graph {

/// The whole places around some coordinates, along a new last axis, and how much each counts. Both are floats.
struct Taps {
  Value places;
  Value weights;
};

enum class Filter : uint8_t { kNearest, kNearestExact, kLinear, kCubic, kLanczos };

constexpr bool is_nearest(Filter filter) { return filter == Filter::kNearest || filter == Filter::kNearestExact; }

/// A filter that blends, and its settings.
struct Blend {
  Filter filter = Filter::kLinear;
  double cubic_coefficient = -0.75;
  Value stretch = {};             // A scalar of at least 1 that widens the filter, against aliasing. Absent means 1.
  bool excludes_outside = false;  // Taps beyond the ends are left out, rather than reading the nearest element.
};

Taps taps_around(Value coordinates, const Blend& blend);

/// Replaces an axis by its blends at a vector of coordinates, which have x's dtype.
Value blend_along(Value x, int64_t axis, Value coordinates, const Blend& blend);

/// As int64.
Value clamp_index(Value index, Dim low, Dim high);

}  // namespace pt2onnx::inline graph
