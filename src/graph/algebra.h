#pragma once

// The everyday vocabulary for building graphs. Axes may be negative, operands broadcast and must have one dtype,
// and a call that would change nothing emits nothing.

#include <vector>

#include "graph/scalar.h"
#include "graph/value.h"

namespace pt2onnx::inline graph {

// Constants and sizes.

Value constant(const Constant& tensor);
Value constant(DType dtype, const Ints& sizes, const std::vector<double>& values);
/// A 1-d int64 tensor, as ONNX takes axes, sizes and bounds.
Value ints(const Ints& values);
Value sizes(const Shape& values);
/// An int64 tensor of rank 0.
Value to_value(Dim value);
/// The elements of an integer tensor of static shape. Those that depend on data become symbols within `range`.
Shape to_dims(Value integers, Range range = {});
Dim to_dim(Value integer, Range range = {});
/// Tells the builder sizes that it could not infer. They must be true for every input that PyTorch accepts.
Value assume_shape(Value x, const Shape& shape);

Value full(const Shape& shape, const Scalar& fill, DType dtype);
Value zeros(const Shape& shape, DType dtype);
Value ones(const Shape& shape, DType dtype);
Value full_like(Value x, const Scalar& fill);
/// 0, 1, ... `count - 1`, in int64.
Value arange(Dim count);
/// `arange(count)` lying along one axis of a tensor of this rank, ready to broadcast.
Value arange_along(Dim count, int64_t axis, int64_t rank);
/// The least and greatest values of a dtype: the infinities, for floats.
Scalar lowest(DType dtype);
Scalar highest(DType dtype);

// Element by element. `/` on integers truncates; `&`, `|` and `~` are logical on bools and bitwise on integers.

Value cast(Value x, DType dtype);
Value operator-(Value x);
Value operator~(Value x);
Value operator+(Value a, const Term& b);
Value operator-(Value a, const Term& b);
Value operator*(Value a, const Term& b);
Value operator/(Value a, const Term& b);
Value operator+(const Scalar& a, Value b);
Value operator-(const Scalar& a, Value b);
Value operator*(const Scalar& a, Value b);
Value operator/(const Scalar& a, Value b);
Value operator&(Value a, const Term& b);
Value operator|(Value a, const Term& b);
Value operator<(Value a, const Term& b);
Value operator<=(Value a, const Term& b);
Value operator>(Value a, const Term& b);
Value operator>=(Value a, const Term& b);
Value equal(Value a, const Term& b);
Value not_equal(Value a, const Term& b);
Value minimum(Value a, const Term& b);
Value maximum(Value a, const Term& b);
/// At least one of `a` and `b` is a tensor.
Value where(Value condition, const Term& a, const Term& b);

// Moving elements.

/// One size may be -1.
Value reshape(Value x, const Shape& shape);
Value reshape_like(Value x, Value like);
Value flatten(Value x);
Value at_least_1d(Value x);
Value unsqueeze(Value x, const Ints& axes);
Value squeeze(Value x, const Ints& axes);
Value transpose(Value x, const Ints& permutation);
Value swap_axes(Value x, int64_t a, int64_t b);
Value move_axis(Value x, int64_t from, int64_t to);
Ints inverse_permutation(const Ints& permutation);
/// `shape` is the result's, which x must broadcast to.
Value expand(Value x, const Shape& shape);
/// `x[begin:end:step]` on one axis, as in Python. Use INT64_MAX and INT64_MIN for open ends.
Value slice(Value x, int64_t axis, Dim begin, Dim end, Dim step = 1);
/// `x[index]` on one axis, which is dropped.
Value select(Value x, int64_t axis, Dim index);
Value flip(Value x, const Ints& axes);
Value concat(const Values& parts, int64_t axis);
Value stack(const Values& parts, int64_t axis);
Values split(Value x, int64_t axis, const Shape& lengths);
/// Adds elements at both ends of one axis.
Value pad_axis(Value x, int64_t axis, Dim before, Dim after, const Scalar& fill = 0);

// ONNX's reductions over exactly these axes: an empty list reduces nothing.

Value reduce_sum(Value x, const Ints& axes, bool keep_axes = false);
Value reduce_mean(Value x, const Ints& axes, bool keep_axes = false);
Value reduce_prod(Value x, const Ints& axes, bool keep_axes = false);
Value reduce_max(Value x, const Ints& axes, bool keep_axes = false);
Value reduce_min(Value x, const Ints& axes, bool keep_axes = false);
Ints all_axes(Value x);

// A graph may hold complex values. A later pass turns them into pairs of reals.

Value view_as_real(Value complex);
Value view_as_complex(Value pairs);

/// Records a warning at the source location being converted.
void warn(Error warning);

}  // namespace pt2onnx::inline graph
