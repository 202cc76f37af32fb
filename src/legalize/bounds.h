#pragma once

#include "graph/value.h"

namespace pt2onnx::legalize {

/// No axis of a tensor is taken to be longer than this.
inline constexpr double kLargestSize = 0x1p32;

/// An interval that holds every element of an integer or bool tensor.
struct Bounds {
  double low = 0;
  double high = 0;

  bool is_within(double magnitude) const { return -magnitude <= low && high <= magnitude; }
};

Bounds bounds_of(DType dtype);
/// As tight as the value's last few operators show.
Bounds bounds_of(Value integers);

}  // namespace pt2onnx::legalize
