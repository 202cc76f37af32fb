#pragma once

#include "graph/value.h"

namespace pt2onnx {

/// Repeats each element along an axis `count` times in a row.
Value repeat_each(Value x, int64_t axis, Dim count);

}  // namespace pt2onnx
