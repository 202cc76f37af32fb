#pragma once

#include <span>

#include "graph/algebra.h"

namespace pt2onnx::inline graph {

/// The sum of a Chebyshev series from series.h at t in [-1, 1], to the precision of t's dtype, float32 or float64.
Value approximate(Value t, std::span<const double> series);

/// The same for a function of x in [0, inf] that has a limit at infinity.
Value approximate_on_half_line(Value x, std::span<const double> series);

}  // namespace pt2onnx::inline graph
