// The constants and sizes of graph/algebra.h.

#include <limits>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"

namespace pt2onnx::inline graph {

Value constant(const Constant& tensor) { return Builder::current().add_constant(tensor); }

Value constant(DType dtype, const Ints& sizes, const std::vector<double>& values) {
  return constant(Constant::from_doubles(dtype, sizes, values));
}

Value ints(const Ints& values) { return constant(Constant::from_ints(DType::kInt64, {std::ssize(values)}, values)); }

Value sizes(const Shape& values) { return Builder::current().emit_sizes(values, {std::ssize(values)}); }

Value to_value(Dim value) { return Builder::current().emit_sizes({value}, {}); }

Shape to_dims(Value integers, Range range) {
  const Value wide = cast(integers, DType::kInt64);
  if (const Shape* contents = wide.contents()) return *contents;
  if (const Constant* known = wide.constant()) return to_shape(known->ints());
  Shape symbols;
  for (int64_t i = 0, count = wide.numel().value(); i < count; ++i) {
    symbols.push_back(Builder::current().new_symbol({wide, Builder::SymbolSource::Kind::kElement, i}, range));
  }
  // A range may hold only on the path that asks, so it is not recorded on a value that other paths see.
  const bool is_bounded = range.min != INT64_MIN || range.max != INT64_MAX;
  if (!is_bounded || wide.node().scope == Builder::current().block()) wide.data().contents = symbols;
  return symbols;
}

Dim to_dim(Value integer, Range range) {
  return to_dims(integer.numel() == 1 ? integer : reshape(integer, {}), range).front();
}

Value assume_shape(Value x, const Shape& shape) {
  ensure(x.rank() == std::ssize(shape), "a value of shape {} is taken to have shape {}", x.shape(), shape);
  const Builder& builder = Builder::current();
  Shape better = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool conflicts = better[axis].is_static() && shape[axis].is_static() && better[axis] != shape[axis];
    ensure(!conflicts, "a value of shape {} is taken to have shape {}", x.shape(), shape);
    if (!better[axis].is_static() && builder.is_visible(shape[axis], builder.block())) better[axis] = shape[axis];
  }
  if (better == x.shape()) return x;
  // An input keeps its declared type, and what holds in this block need not hold outside.
  if (x.node().op == Op::kInput || x.node().scope != builder.block()) x = op::Identity(x);
  if (x.node().scope == builder.block()) x.data().type.shape = better;
  return x;
}

Value full(const Shape& shape, const Scalar& fill, DType dtype) { return expand(fill.as(dtype), shape); }

Value zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }

Value ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }

Value full_like(Value x, const Scalar& fill) { return full(x.shape(), fill, x.dtype()); }

Value arange(Dim count) { return assume_shape(op::Range(to_value(0), to_value(count), to_value(1)), {count}); }

Value arange_along(Dim count, int64_t axis, int64_t rank) {
  Ints others = iota(0, rank);
  std::erase(others, wrap_axis(axis, rank));
  return unsqueeze(arange(count), others);
}

Scalar lowest(DType dtype) {
  if (dtype == DType::kBool) return false;
  if (!is_integer(dtype)) return -std::numeric_limits<double>::infinity();
  return is_unsigned(dtype) ? 0 : -highest(dtype).to_dim() - 1;
}

Scalar highest(DType dtype) {
  if (dtype == DType::kBool) return true;
  if (!is_integer(dtype)) return std::numeric_limits<double>::infinity();
  return UINT64_MAX >> (64 - 8 * byte_width(dtype) + (is_unsigned(dtype) ? 0 : 1));
}

void warn(Error warning) {
  const Builder& builder = Builder::current();
  builder.diagnostics().warn(std::move(warning).at(*builder.location()));
}

}  // namespace pt2onnx::inline graph
