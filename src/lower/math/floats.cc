// Classifying floats, rounding them, and taking them apart.

#include <cmath>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower::math {
namespace {

Value is_signed_infinity(Value x, bool positive) {
  if (!is_floating(x.dtype())) return zeros(x.shape(), DType::kBool);
  return op::IsInf(x, {.detect_negative = positive ? 0 : 1, .detect_positive = positive ? 1 : 0});
}

Value is_real(Value x) { return is_complex(x.dtype()) ? equal(imaginary_part(x), 0) : ones(x.shape(), DType::kBool); }

Value sign(Value x) {
  if (x.dtype() == DType::kBool) return x;
  return is_floating(x.dtype()) ? where(is_nan(x), 0, op::Sign(x)) : op::Sign(x);
}

Value sgn(Value x) {
  if (!is_complex(x.dtype())) return sign(x);
  const Value length = unsqueeze(abs(x), {-1});
  return view_as_complex(view_as_real(x) / where(equal(length, 0), 1, length));
}

template <Value (*kRound)(Value)>
Value rounded(Value x) {
  return is_floating(x.dtype()) ? kRound(x) : x;
}

Value round_to_decimals(Value x, int64_t decimals) {
  if (decimals == 0) return rounded<op::Round>(x);
  require(is_floating(x.dtype()), "only floats can be rounded to decimals");
  const double scale = std::pow(10.0, std::abs(decimals));
  return cast(decimals > 0 ? op::Round(widen(x) * scale) / scale : op::Round(widen(x) / scale) * scale, x.dtype());
}

Value nan_to_num(Value x, std::optional<double> nan, std::optional<double> positive, std::optional<double> negative) {
  if (is_complex(x.dtype())) return view_as_complex(nan_to_num(view_as_real(x), nan, positive, negative));
  if (!is_floating(x.dtype())) return x;
  const double max = float_format(x.dtype()).max;
  Value y = clip(x, -max, max);
  if (positive) y = where(x > max, *positive, y);
  if (negative) y = where(x < -max, *negative, y);
  return where(is_nan(x), nan.value_or(0), y);
}

Value power_of_two(Value exponent) { return op::Pow(Scalar(2).as(exponent.dtype()), exponent); }

/// In two factors, since one may overflow where the product does not.
Value times_power_of_two(Value x, Value exponent) {
  const Value half = op::Floor(exponent * 0.5);
  return x * power_of_two(half) * power_of_two(exponent - half);
}

/// The e for which |x| lies in [2^(e-1), 2^e), as a float. It is 0 for zeros, infinities and NaN.
Value binary_exponent(Value x) {
  const Value is_regular = is_finite(x) & is_nonzero(x);
  const Value magnitude = where(is_regular, op::Abs(x), 0.5);
  const Value guess = nearest_integer(op::Log(magnitude) / std::numbers::ln2);
  return guess + cast(times_power_of_two(magnitude, -guess) >= 1, x.dtype());
}

Values frexp(Value x) {
  const Value exponent = binary_exponent(widen(x));
  return {cast(times_power_of_two(widen(x), -exponent), x.dtype()), cast(exponent, DType::kInt32)};
}

Value ldexp(Value x, Value exponent) { return x * power_of_two(exponent); }

Value next_after(Value from, Value to) {
  const FloatFormat format = float_format(from.dtype());
  const Value x = widen(from);
  const Value target = widen(to);
  const Value direction = op::Sign(target - x);
  const Value exponent = where(equal(x, 0), format.min_exponent, binary_exponent(x));
  // The floats below a power of two lie twice as close together as those above it.
  const Value gap_halves = equal(x * direction, -power_of_two(exponent - 1));
  const Value gap = power_of_two(maximum(exponent - cast(gap_halves, x.dtype()), format.min_exponent) - format.digits);
  const Value next = where(is_inf(x), -direction * format.max, x + direction * gap);
  return cast(where(not_equal(x, target), next, target), from.dtype());
}

}  // namespace

FloatFormat float_format(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return {.digits = 11, .min_exponent = -13, .max = 0x1.ffcp15};
    case DType::kBFloat16:
      return {.digits = 8, .min_exponent = -125, .max = 0x1.fep127};
    case DType::kFloat32:
      return {.digits = 24, .min_exponent = -125, .max = std::numeric_limits<float>::max()};
    case DType::kFloat64:
      return {.digits = 53, .min_exponent = -1021, .max = std::numeric_limits<double>::max()};
    default:
      refuse("this operator is not supported for {}", dtype);
  }
}

Value convert(const Operand& operand, DType dtype) {
  return operand.kind() == Operand::Kind::kScalar ? operand.scalar().as(dtype) : cast(operand.value(), dtype);
}

DType inexact_dtype(DType dtype) { return is_floating(dtype) || is_complex(dtype) ? dtype : DType::kFloat32; }

Value to_inexact(Value x) { return cast(x, inexact_dtype(x.dtype())); }

Value widen(Value x) { return cast(x, computation_dtype(x.dtype())); }

Value is_nan(Value x) {
  if (is_complex(x.dtype())) return is_nan(real_part(x)) | is_nan(imaginary_part(x));
  return is_floating(x.dtype()) ? op::IsNaN(x) : zeros(x.shape(), DType::kBool);
}

Value is_inf(Value x) {
  if (is_complex(x.dtype())) return is_inf(real_part(x)) | is_inf(imaginary_part(x));
  return is_floating(x.dtype()) ? op::IsInf(x) : zeros(x.shape(), DType::kBool);
}

Value is_finite(Value x) {
  if (is_complex(x.dtype())) return is_finite(real_part(x)) & is_finite(imaginary_part(x));
  return is_floating(x.dtype()) ? op::Abs(x) < kInfinity : ones(x.shape(), DType::kBool);
}

Value is_nonzero(Value x) {
  return is_complex(x.dtype()) ? is_nonzero(real_part(x)) | is_nonzero(imaginary_part(x)) : cast(x, DType::kBool);
}

Value is_equal(Value a, Value b) {
  return is_complex(a.dtype()) ? equal(real_part(a), real_part(b)) & equal(imaginary_part(a), imaginary_part(b))
                               : equal(a, b);
}

Value abs(Value x) {
  if (is_complex(x.dtype())) return complex_abs(x);
  return is_unsigned(x.dtype()) || x.dtype() == DType::kBool ? x : op::Abs(x);
}

Value sign_bit(Value x) {
  if (is_unsigned(x.dtype()) || x.dtype() == DType::kBool) return zeros(x.shape(), DType::kBool);
  return is_floating(x.dtype()) ? x + op::Reciprocal(x) < 0 : x < 0;  // The reciprocal of -0.0 is -inf.
}

Value copy_sign(Value magnitude, Value sign) {
  return op::Abs(magnitude) * where(sign_bit(sign), Scalar(-1).as(sign.dtype()), 1);
}

// A zero's sign comes through the last operand, on which every Where keeps it.
Value truncate(Value x) { return where(x > 0, op::Floor(x), op::Ceil(x)); }

Value nearest_integer(Value x) { return op::Floor(x + 0.5); }

void register_floats(Registry& r) {
  constexpr std::string_view kSignOfNaN = "A NaN counts as positive.";
  r.add("isnan", is_nan).complex();
  r.add("isinf", is_inf).complex();
  r.add("isfinite prims::isfinite", is_finite).complex();
  r.add("isposinf", [](Value x) { return is_signed_infinity(x, true); });
  r.add("isneginf", [](Value x) { return is_signed_infinity(x, false); });
  r.add("isreal", is_real).complex();
  r.add("nan_to_num", nan_to_num).complex();

  r.add("abs absolute prims::abs", abs).complex();
  r.add("sign prims::sign", sign);
  r.add("sgn", sgn).complex();
  r.add("signbit prims::signbit", sign_bit).limit(kSignOfNaN);
  r.add("copysign.Tensor copysign.Scalar", copy_sign).promote(Promote::kFloat).limit(kSignOfNaN);

  r.add("floor prims::floor", rounded<op::Floor>);
  r.add("ceil prims::ceil", rounded<op::Ceil>);
  r.add("round prims::round", rounded<op::Round>);
  r.add("trunc fix prims::trunc", rounded<truncate>);
  r.add("round.decimals special_round", round_to_decimals);
  r.add("frac", [](Value x) { return x - truncate(x); });

  r.add("frexp.Tensor prims::frexp", frexp);
  r.add("ldexp.Tensor", widened<ldexp>).promote(Promote::kFloat);
  r.add("nextafter prims::nextafter", next_after).promote(Promote::kCommon);
}

}  // namespace pt2onnx::lower::math
