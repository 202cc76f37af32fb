#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

/// A position on an axis, counted from the front if it was negative.
Dim wrap_position(Dim position, Dim size);
/// `length` elements from `start` on. They must exist.
Value narrow(Value x, int64_t axis, Dim start, Dim length);
/// `Tensor.unfold`: the axis counts the windows, and a new last axis runs through each.
Value sliding_windows(Value x, int64_t axis, Dim size, Dim step);

}  // namespace pt2onnx::lower
