#pragma once

#include "graph/algebra.h"

namespace pt2onnx::lower::math {

/// The values of a loss's `reduction` argument.
inline constexpr int64_t kNoReduction = 0;
inline constexpr int64_t kMeanReduction = 1;
inline constexpr int64_t kSumReduction = 2;

/// Reduces the losses as the argument says, and rounds the result to `dtype`.
Value reduce_loss(Value losses, int64_t reduction, DType dtype);

}  // namespace pt2onnx::lower::math
