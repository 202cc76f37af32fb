#pragma once

#include "graph/algebra.h"

namespace pt2onnx::lower::math {

// Each call draws anew, so give each a statement of its own.

/// Uniform in [0, 1).
Value random_uniform(const Shape& shape, DType dtype = DType::kFloat32);
Value random_normal(const Shape& shape, DType dtype = DType::kFloat32);

}  // namespace pt2onnx::lower::math
