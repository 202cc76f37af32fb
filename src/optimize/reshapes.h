#pragma once

#include "graph/graph.h"

namespace pt2onnx::optimize {

/// Gives x this shape with at most one node, and with no size computed at run time. Absent if that cannot be done.
Value reshape_cheaply(Value x, const Shape& shape);

/// The value before the reshaping node that computes it, or the value itself.
Value before_reshaping(Value value);

}  // namespace pt2onnx::optimize
