#pragma once

#include "graph/algebra.h"
#include "support/function_ref.h"

namespace pt2onnx::lower::math {

/// Applies `step` for each of the strides 1, 2, 4, ... below `limit`: unrolled if that is static, else as a Loop.
Values for_doubling_strides(Dim limit, const Values& initial, FunctionRef<Values(Dim stride, const Values&)> step);

/// The running result of an associative operation along an axis, in a logarithmic number of steps.
/// An element may have several parts, in tensors of one shape.
Values prefix_scan(const Values& parts, int64_t axis,
                   FunctionRef<Values(const Values& earlier, const Values& later)> combine);
Value prefix_scan(Value x, int64_t axis, Value (*combine)(Value earlier, Value later));

Value cumsum(Value x, int64_t axis);
Value cumprod(Value x, int64_t axis);

}  // namespace pt2onnx::lower::math
