#pragma once

// What the algorithms on batches of matrices share. A matrix is the last two axes.

#include "graph/value.h"

namespace pt2onnx::lower {

Shape batch_of(Value matrices);
/// The size of a square matrix.
Dim order_of(Value matrices);
/// Gives the matrices at least this batch shape.
Value with_batch(Value matrices, const Shape& batch);
/// The conjugate transpose.
Value adjoint(Value matrices);
Value identity_like(Value matrices);
/// Each element's row number, as a column, and its column number, as a row.
Value row_numbers(Value matrices);
Value column_numbers(Value matrices);
/// One row or column, still a matrix.
Value row(Value matrices, Dim index);
Value column(Value matrices, Dim index);
/// The int32 position, counted from 1, of the first true element on the last axis; 0 if there is none.
Value first_failure(Value failed);
/// Whether the right-hand side of a system is a batch of vectors, not of matrices.
bool holds_vectors(Value matrices, Value right_side);

struct Triangle {
  bool is_upper = false;
  bool has_unit_diagonal = false;
};

/// X with `T X = B`, reading only that triangle of `matrices`.
Value solve_triangular(Value matrices, Value right_side, Triangle triangle);
Value inverse(Value matrices);
/// In descending order.
Value singular_values(Value matrices);

}  // namespace pt2onnx::lower
