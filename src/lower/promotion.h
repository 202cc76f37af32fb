#pragma once

#include "lower/operand.h"

namespace pt2onnx::lower {

/// A number, a tensor, a list of them or None, with every number and tensor as a tensor of this dtype.
Operand converted(const Operand& operand, DType dtype);

}  // namespace pt2onnx::lower
