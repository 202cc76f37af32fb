#pragma once

// PyTorch's strides decide whether `reshape` and `contiguous` copy. An order lists axes from the outermost in memory.

#include <optional>

#include "graph/checks/condition.h"
#include "tensor/dim.h"

namespace pt2onnx::interpret {

/// A position that may count from the end, as in Python, counted from the front.
Dim from_front(Dim position, Dim length);

/// None if they are not known.
using Strides = std::optional<Shape>;

Shape dense_strides(const Shape& shape, const Ints& order);
Shape contiguous_strides(const Shape& shape);
/// The order of c10's memory format, if it prescribes one.
std::optional<Ints> format_order(int64_t memory_format, int64_t rank);

/// Whether the elements are known to lie without gaps in this order.
bool is_dense_in(const Shape& shape, const Strides& strides, const Ints& order);
bool is_contiguous(const Shape& shape, const Strides& strides);
/// The order that the result of an element-wise operator takes over, if it can be told.
std::optional<Ints> memory_order(const Shape& shape, const Strides& strides);

/// The strides that give the same elements another shape, if there are known to be any.
Strides reshaped_strides(const Shape& shape, const Shape& strides, const Shape& new_shape);
/// Whether a reshape only cuts axes into parts, which is a view whatever the strides are.
bool only_splits_axes(const Shape& shape, const Shape& new_shape);

/// Conditions under which PyTorch certainly copies a tensor, or has no elements to share: to put it into this order,
/// and to give it another shape.
Condition copies_into_order(const Shape& shape, const Shape& strides, const Ints& order);
Condition copies_into_shape(const Shape& shape, const Shape& strides, const Shape& new_shape);

}  // namespace pt2onnx::interpret
