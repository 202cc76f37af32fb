#pragma once

#include <optional>

#include "lower/operand.h"

namespace pt2onnx::lower {

/// The real numbers that integers stand for: `(integer - zero_point) * scale`.
struct Grid {
  Value scale;
  Value zero_point;
  std::optional<int64_t> axis = {};
};

/// `dtype` may be a quantized one or that of its integers.
Grid make_grid(Value scale, Value zero_point, DType dtype, std::optional<int64_t> axis = {});
Grid make_grid(const Scalar& scale, const Scalar& zero_point, DType dtype);
inline Grid grid_of(const Quantized& x) { return {x.scale, x.zero_point, x.axis}; }
inline Quantized on_grid(Value integers, const Grid& grid) {
  return {integers, grid.scale, grid.zero_point, grid.axis};
}
/// A grid's scale or zero point, ready to broadcast over a tensor of this rank.
Value spread(Value parameter, std::optional<int64_t> axis, int64_t rank);

Quantized quantize(Value x, const Grid& grid);
Value dequantize(const Quantized& x);
/// `quantize(relu(x))`, in a form that runtimes can fuse into the operator that computes x.
Quantized quantize_relu(Value x, const Grid& grid);
/// Runs an ordinary operator of one tensor, such as "reshape", on a quantized one.
Quantized call_quantized(std::string_view name, const Operands& arguments);

/// The grid on which PyTorch's kernels put the integers from `first` to `last` to cover a range and zero.
/// Its scale is float64 and its zero point int64.
Grid covering_grid(Value least, Value greatest, int64_t first, int64_t last, bool is_symmetric = false);
/// The same for a tensor's own range and an 8-bit dtype, of which `reduce_range` uses half.
Grid dynamic_grid(Value x, DType dtype, bool reduce_range);

}  // namespace pt2onnx::lower
