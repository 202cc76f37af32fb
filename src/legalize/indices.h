#pragma once

// Index arithmetic that several decompositions share. All indices that it returns are int64.

#include "graph/value.h"

namespace pt2onnx::legalize {

/// The same places on an axis of this size, with no negative index.
Value from_front(Value index, Dim size);
/// Where the element with these coordinates lies in a row-major tensor of this shape. The coordinates broadcast.
Value flat_index(const Values& coordinates, const Shape& shape);
/// For each axis, the coordinates of the elements of a tensor of this shape, ready to broadcast.
Values coordinates(const Shape& shape);
/// A tensor of this shape that counts 0, 1, ... in row-major order.
Value positions(const Shape& shape);
/// The elements at flat indices.
Value take(Value x, Value index);
/// Replaces an axis by two: `count` windows that start `stride` apart, of `length` elements `dilation` apart.
Value windows(Value x, int64_t axis, Dim count, Dim stride, Dim length, Dim dilation = 1);

/// Before opset 11, indices do not count from the end. This pass precedes the decompositions, whose own never do.
void remove_negative_indices();

}  // namespace pt2onnx::legalize
