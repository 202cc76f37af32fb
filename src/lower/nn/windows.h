#pragma once

// Pooling by gathering, for the windows and dtypes that ONNX's pooling operators cannot express.

#include <vector>

#include "graph/value.h"

namespace pt2onnx::lower {

/// The windows along one axis. Each holds `count` elements, `step` apart, from `first`.
struct Windows {
  Value first;  // int64, with the windows along the last axis.
  Value count;  // Broadcasts to `first`.
  Dim longest;  // No count is greater.
  int64_t step = 1;

  /// The elements of each window, along a new last axis. Short windows repeat their last one.
  Value positions() const;
  /// Which of `positions()` are not repeats.
  Value is_inside() const;
};

/// Replaces an axis by the sums of its windows.
Value window_sums(Value x, int64_t axis, const Windows& windows);

/// Where the greatest element of the last axis is, which is kept. Unlike `argmax`, pools pick the last of several NaNs.
Value place_of_maximum(Value x);

/// The maxima of a batch's windows, one `Windows` for each spatial axis, and their flat positions within a plane.
/// The windows are either the same for all planes or given as `[batch, channels, windows]`.
Values window_maxima(Value x, const std::vector<Windows>& axes);

}  // namespace pt2onnx::lower
