#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

/// Adds or removes leading axes of size 1.
Value with_rank(Value x, int64_t rank);
/// `x` as it is assigned to a tensor of this shape: broadcast, without any surplus leading axes.
Value broadcast_into(Value x, const Shape& shape);
/// Merges the axes from `begin` up to but without `end` into one.
Value merge_axes(Value x, int64_t begin, int64_t end);
/// Splits one axis into several. One size may be -1.
Value unflatten(Value x, int64_t axis, const Shape& parts);
/// Each vector spread over the grid of all of them, in `ij` order.
Values meshgrid(const Values& vectors);

}  // namespace pt2onnx::lower
