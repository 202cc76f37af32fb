#pragma once

#include "graph/value.h"

namespace pt2onnx {

/// The whole places around some coordinates, along a new last axis, and how much each counts. Both are floats.
struct Taps {
  Value places;
  Value weights;
};

struct Filter {
  bool is_cubic = false;
  double cubic_coefficient = -0.75;
  Value stretch = {};  // A scalar of at least 1 that widens the filter, against aliasing. Absent means 1.
};

Taps taps_around(Value coordinates, const Filter& filter);

/// Replaces an axis by the weighted sums of the elements at `index`, which has the shape [results, taps].
Value weighted_gather(Value x, int64_t axis, Value index, Value weights);

}  // namespace pt2onnx
