#pragma once

#include "graph/value.h"

namespace pt2onnx::legalize {

/// A list of tensors of one dtype and rank, held in three vectors.
struct PackedList {
  Value elements;  // Of all items, one after the other.
  Value sizes;     // Likewise.
  Value counts;    // For each item, its number of elements, in int32.

  static PackedList empty(DType dtype);
  static PackedList of(Value item);
  /// The slices of a tensor along its first axis.
  static PackedList of_rows(Value x);
  /// The pieces of these lengths that an axis is cut into.
  static PackedList of_pieces(Value x, int64_t axis, Value lengths);
  static PackedList join(const std::vector<PackedList>& lists);

  Values vectors() const { return {elements, sizes, counts}; }
  Dim length() const { return counts.size(0); }
  /// Positions count from the front. `item_shape` has `Dim::unknown()` where items may differ.
  PackedList part(Dim begin, Dim end, int64_t rank) const;
  Value item(Dim position, const Shape& item_shape) const;
  Value stacked(int64_t axis, const Shape& item_shape) const;
  Value concatenated(int64_t axis, const Shape& item_shape) const;
  /// Each item's size on one axis.
  Value sizes_along(int64_t axis, int64_t rank) const;
};

}  // namespace pt2onnx::legalize
