#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/function_ref.h"
#include "tensor/dim.h"

namespace pt2onnx::inline tensor {

int64_t element_count(const Ints& sizes);
Ints row_major_strides(const Ints& sizes);

/// Where a tensor's elements lie in a flat array. Everything counts elements; strides may be zero or negative.
struct Layout {
  Ints sizes = {};
  Ints strides = {};
  int64_t offset = 0;

  static Layout row_major(Ints sizes);
  bool is_row_major() const;
  /// The least and greatest positions of a layout that is not empty.
  int64_t lowest() const;
  int64_t highest() const;
  /// The same positions in the same order, on as few axes as possible but at least one.
  Layout coalesced() const;
  /// Calls `visit` with each position, in row-major order.
  void for_each(FunctionRef<void(int64_t)> visit) const;
};

/// Cuts `count` elements of a layout, from the `first` in row-major order, into boxes that follow each other.
void for_each_box(const Layout& layout, int64_t first, int64_t count, FunctionRef<void(const Layout&)> visit);

/// Copies the elements of a box, each `width` bytes, to the places that `out_strides` give them.
void copy_box(const std::byte* source, const Layout& box, std::byte* out, const Ints& out_strides, int64_t width);

}  // namespace pt2onnx::inline tensor
