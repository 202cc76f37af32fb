#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

/// `torch.gather`.
Value gather(Value x, int64_t axis, Value indices);
/// Where the flattened `mask` is not zero, as a vector.
Value true_positions(Value mask);
/// Where `mask` is not zero, as a vector for each of its axes.
Values true_coordinates(Value mask);

}  // namespace pt2onnx::lower
