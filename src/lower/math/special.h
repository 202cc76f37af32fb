#pragma once

#include "graph/algebra.h"

namespace pt2onnx::lower::math {

/// The modified Bessel function of the first kind and order 0, of float32 or float64.
Value bessel_i0(Value x);

}  // namespace pt2onnx::lower::math
