// Diagonals and triangles of matrices.

#include "lower/shape/diagonals.h"

#include <algorithm>

#include "lower/lowering.h"
#include "lower/shape/permutations.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/scatters.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

Value on_diagonal(Dim rows, Dim columns, Dim offset) {
  return equal(arange_along(rows, 0, 2) + offset, arange(columns));
}

Value triangle(Value x, Dim offset, bool upper) {
  require(x.rank() >= 2, "a triangle is taken of matrices, not of {}", x.type());
  if (x.known_empty()) return x;
  return op::Trilu(x, offset == 0 ? Value() : to_value(offset), {.upper = upper ? 1 : 0});
}

/// Where a diagonal's elements lie in a flattened matrix.
Value diagonal_positions(Value matrices, Dim offset) {
  const Dim row = max(-offset, 0);
  const Dim column = max(offset, 0);
  const Dim width = matrices.size(-1);
  const Dim length = max(min(matrices.size(-2) - row, width - column), 0);
  return arange(length) * (width + 1) + (row * width + column);
}

Value flatten_matrices(Value x) { return merge_axes(x, x.rank() - 2, x.rank()); }

}  // namespace

Value eye(Dim rows, Dim columns, DType dtype) { return cast(on_diagonal(rows, columns, 0), dtype); }

Value triu(Value x, Dim offset) { return triangle(x, offset, true); }

Value tril(Value x, Dim offset) { return triangle(x, offset, false); }

Value diagonal(Value x, Dim offset) {
  require(x.rank() >= 2, "a diagonal is taken of matrices, not of {}", x.type());
  return op::Gather(flatten_matrices(x), diagonal_positions(x, offset), {.axis = -1});
}

Value diag_embed(Value x, Dim offset) {
  const Value by_row = pad_axis(at_least_1d(x), -1, max(-offset, 0), max(offset, 0));
  return where(on_diagonal(by_row.size(-1), by_row.size(-1), offset), unsqueeze(by_row, {-1}), 0);
}

namespace {

Value diagonal_between(Value x, Dim offset, int64_t rows, int64_t columns) {
  return diagonal(move_axes(x, {rows, columns}, {-2, -1}), offset);
}

Value diagonal_scatter(Value x, Value source, Dim offset, int64_t rows, int64_t columns) {
  const Value matrices = move_axes(x, {rows, columns}, {-2, -1});
  const Value written = put_along(flatten_matrices(matrices), -1, diagonal_positions(matrices, offset), source);
  return move_axes(reshape_like(written, matrices), {-2, -1}, {rows, columns});
}

Value diag_embed_between(Value x, Dim offset, int64_t rows, int64_t columns) {
  return move_axes(diag_embed(x, offset), {-2, -1}, {rows, columns});
}

/// With `wrap`, the diagonal of a tall matrix starts again one row below its end.
Value fill_diagonal(Value x, const Scalar& fill, bool wrap) {
  require(x.rank() >= 2, "a diagonal is filled in matrices, not in {}", x.type());
  Value row = arange_along(x.size(0), 0, x.rank());
  if (wrap && x.rank() == 2) row = op::Mod(row, to_value(x.size(1) + 1));
  Value chosen = equal(row, arange_along(x.size(1), 1, x.rank()));
  for (int64_t axis = 2; axis < x.rank(); ++axis)
    chosen = chosen & equal(row, arange_along(x.size(axis), axis, x.rank()));
  return where(chosen, fill, x);
}

/// Larger triangles are searched at run time, rather than stored.
constexpr int64_t kLargestStoredTriangle = 1 << 8;

template <bool kUpper>
Value triangle_indices(Dim rows, Dim columns, Dim offset, std::optional<DType> dtype) {
  const DType type = dtype.value_or(DType::kInt64);
  if (!is_static({rows, columns, offset}) || max(rows, columns).value() > kLargestStoredTriangle) {
    const Value edge = arange_along(rows, 0, 2) + offset;
    return cast(op::NonZero(kUpper ? edge <= arange(columns) : edge >= arange(columns)), type);
  }
  Ints row_indices;
  Ints column_indices;
  for (int64_t row = 0; row < rows.value(); ++row) {
    for (int64_t column = 0; column < columns.value(); ++column) {
      if (kUpper ? column - row < offset.value() : column - row > offset.value()) continue;
      row_indices.push_back(row);
      column_indices.push_back(column);
    }
  }
  return cast(stack({ints(row_indices), ints(column_indices)}, 0), type);
}

}  // namespace

void register_diagonals(Registry& r) {
  r.add("eye", [](Dim size, std::optional<DType> dtype) {
     return eye(size, size, dtype.value_or(DType::kFloat32));
   }).complex();
  r.add("eye.m", [](Dim rows, Dim columns, std::optional<DType> dtype) {
     return eye(rows, columns, dtype.value_or(DType::kFloat32));
   }).complex();

  r.add("diagonal linalg_diagonal", diagonal_between).complex().view(Viewing::kDiagonal);
  r.add("diagonal_scatter", diagonal_scatter).complex();
  r.add("diag_embed", diag_embed_between).complex();
  r.add("diag", [](Value x, Dim offset) {
     return x.rank() == 1 ? diag_embed(x, offset) : diagonal(x, offset);
   }).complex();
  r.add("diagflat", [](Value x, Dim offset) { return diag_embed(flatten(x), offset); }).complex();
  r.add("fill_diagonal_", fill_diagonal).complex();

  r.add("triu", triu).complex();
  r.add("tril", tril).complex();
  r.add("triu_indices", triangle_indices<true>);
  r.add("tril_indices", triangle_indices<false>);
}

}  // namespace pt2onnx::lower
