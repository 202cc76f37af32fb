#pragma once

// Other arrangements of a constant's elements. Nothing is read until the result is. Axes count from the front.

#include <optional>
#include <vector>

#include "tensor/constant.h"
#include "tensor/layout.h"

namespace pt2onnx::inline tensor {

/// The elements that `layout` picks from the source's, taken in row-major order.
Constant strided(const Constant& source, Layout layout);
Constant reshaped(const Constant& source, Ints sizes);
Constant transposed(const Constant& source, const Ints& permutation);
/// `count` elements along one axis, all within it. The step may be negative.
Constant sliced(const Constant& source, int64_t axis, int64_t first, int64_t count, int64_t step = 1);
/// The source broadcast to `sizes`.
Constant expanded(const Constant& source, const Ints& sizes);
Constant concatenated(const std::vector<Constant>& parts, int64_t axis);
/// The slices at these indices along one axis, all within it.
Constant gathered(const Constant& source, int64_t axis, Ints indices);
/// The same bytes as elements of another dtype, such as complex numbers as pairs of reals.
Constant reinterpreted(const Constant& source, DType dtype, Ints sizes);
/// The same elements, computed now and held in memory.
Constant evaluated(const Constant& source);

struct Transposition {
  Constant source;
  Ints permutation;
};

/// What the constant is a transposed view of, if it is one.
std::optional<Transposition> as_transposition(const Constant& tensor);

}  // namespace pt2onnx::inline tensor
