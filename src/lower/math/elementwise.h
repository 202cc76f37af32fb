#pragma once

// Element-by-element functions with PyTorch's meaning, for lowerings to build on. Operands have one dtype.

#include <limits>
#include <numbers>

#include "graph/algebra.h"
#include "lower/operand.h"

namespace pt2onnx::lower::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kPi = std::numbers::pi;

/// How a floating-point dtype is laid out, in the terms of `std::numeric_limits`.
struct FloatFormat {
  int digits;
  int min_exponent;
  double max;
};
FloatFormat float_format(DType dtype);

/// A tensor or a number as a tensor of this dtype.
Value convert(const Operand& operand, DType dtype);
/// float32 for an integer or bool dtype. Others are unchanged.
DType inexact_dtype(DType dtype);
Value to_inexact(Value x);
/// A narrow float as float32, in which PyTorch does the steps of one operator.
Value widen(Value x);

/// `kFunction` computed on widened operands, and rounded once.
template <Value (*kFunction)(Value)>
Value widened(Value x) {
  return cast(kFunction(widen(x)), x.dtype());
}
template <Value (*kFunction)(Value, Value)>
Value widened(Value a, Value b) {
  return cast(kFunction(widen(a), widen(b)), a.dtype());
}

// These take any dtype, complex included.

Value is_nan(Value x);
Value is_inf(Value x);
Value is_finite(Value x);
Value is_nonzero(Value x);
Value is_equal(Value a, Value b);
Value abs(Value x);

/// Whether the sign bit is set, as it is in -0.0. ONNX cannot see that of a NaN.
Value sign_bit(Value x);
/// Limits x to known bounds. A NaN stays.
Value clip(Value x, const Scalar& low, const Scalar& high);
Value truncate(Value x);
/// An integer near x. Unlike Round it is in every opset.
Value nearest_integer(Value x);
/// Python's `//` and `%`.
Value floor_divide(Value a, Value b);
Value remainder(Value a, Value b);
/// `x ** exponent` in x's dtype.
Value power(Value x, const Scalar& exponent);

// These take floats.

Value copy_sign(Value magnitude, Value sign);
Value log1p(Value x);
Value expm1(Value x);
Value log_add_exp(Value a, Value b);
Value log_sigmoid(Value x);
/// `x * log(y)`, but 0 where x is.
Value xlogy(Value x, Value y);
Value atan2(Value y, Value x);
Value hypot(Value a, Value b);

}  // namespace pt2onnx::lower::math
