#pragma once

#include "graph/value.h"

namespace pt2onnx::optimize {

/// Takes a positive number out of a product with one tensor, and into `scale`.
Value without_scale(Value value, double& scale);

/// The tensor whose heads `value` repeats, each the same number of times. Absent if there is none.
Value before_repeating_heads(Value value);

}  // namespace pt2onnx::optimize
