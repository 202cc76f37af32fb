#include "lower/linalg/matrices.h"

#include "lower/lowering.h"
#include "lower/shape/diagonals.h"
#include "lower/shape/slices.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower {

Shape batch_of(Value matrices) {
  require(matrices.rank() >= 2, "shape {} is not that of matrices", matrices.shape());
  return subshape(matrices.shape(), 0, -2);
}

Dim order_of(Value matrices) {
  const bool is_square = matrices.rank() >= 2 && !known_ne(matrices.size(-1), matrices.size(-2));
  require(is_square, "shape {} is not that of square matrices", matrices.shape());
  return matrices.size(-1).is_static() ? matrices.size(-1) : matrices.size(-2);
}

Value with_batch(Value matrices, const Shape& batch) {
  return expand(matrices, join(broadcast(batch_of(matrices), batch), subshape(matrices.shape(), -2)));
}

Value adjoint(Value matrices) { return conjugate(swap_axes(matrices, -1, -2)); }

Value identity_like(Value matrices) {
  return expand(eye(matrices.size(-2), matrices.size(-1), matrices.dtype()), matrices.shape());
}

Value row_numbers(Value matrices) { return arange_along(matrices.size(-2), 0, 2); }

Value column_numbers(Value matrices) { return arange(matrices.size(-1)); }

Value row(Value matrices, Dim index) { return narrow(matrices, -2, index, 1); }

Value column(Value matrices, Dim index) { return narrow(matrices, -1, index, 1); }

Value first_failure(Value failed) {
  // The first of equal maxima wins, which is the added 0 unless something failed.
  const Value flags = pad_axis(cast(failed, DType::kFloat32), -1, 1, 0);
  return cast(op::ArgMax(flags, {.axis = -1, .keepdims = 0}), DType::kInt32);
}

bool holds_vectors(Value matrices, Value right_side) {
  if (right_side.rank() == 1 || right_side.rank() != matrices.rank() - 1) return right_side.rank() == 1;
  bool is_certain = true;
  for (int64_t axis = 0; axis < right_side.rank(); ++axis) {
    if (known_ne(right_side.size(axis), matrices.size(axis))) return false;
    is_certain = is_certain && right_side.size(axis) == matrices.size(axis);
  }
  if (is_certain) return true;
  if (const ValueType* recorded = recorded_result()) return std::ssize(recorded->shape) == right_side.rank();
  refuse("only the dynamic sizes decide whether shape {} holds vectors or matrices", right_side.shape());
}

}  // namespace pt2onnx::lower
