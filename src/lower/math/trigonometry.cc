// Circular and hyperbolic functions.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

Value sine_over_angle(Value x) { return where(equal(x, 0), 1, op::Sin(x) / x); }
Value sinc(Value x) { return sine_over_angle(x * kPi); }
Value to_radians(Value x) { return x * (kPi / 180); }
Value to_degrees(Value x) { return x * (180 / kPi); }

}  // namespace

Value atan2(Value y, Value x) {
  const Value height = op::Abs(y);
  const Value width = op::Abs(x);
  // Two zeros lie on the axis, and two infinities on the diagonal.
  const Value acute = op::Atan(where(equal(height, width), cast(height > 0, y.dtype()), height / width));
  return copy_sign(where(sign_bit(x), kPi - acute, acute), y);
}

void register_trigonometry(Registry& r) {
  constexpr Promote kFloat = Promote::kFloat;
  r.add("sin prims::sin", op::Sin).promote(kFloat).complex();
  r.add("cos prims::cos", op::Cos).promote(kFloat).complex();
  r.add("tan prims::tan", op::Tan).promote(kFloat);
  r.add("asin arcsin prims::asin", op::Asin).promote(kFloat);
  r.add("acos arccos prims::acos", op::Acos).promote(kFloat);
  r.add("atan arctan prims::atan", op::Atan).promote(kFloat);
  r.add("atan2 arctan2 prims::atan2", widened<atan2>).promote(kFloat);
  r.add("sinh prims::sinh", op::Sinh).promote(kFloat).complex();
  r.add("cosh prims::cosh", op::Cosh).promote(kFloat).complex();
  r.add("asinh arcsinh prims::asinh", op::Asinh).promote(kFloat);
  r.add("acosh arccosh prims::acosh", op::Acosh).promote(kFloat);
  r.add("atanh arctanh prims::atanh", op::Atanh).promote(kFloat);
  r.add("sinc special_sinc", widened<sinc>).promote(kFloat);
  r.add("special_spherical_bessel_j0 prims::spherical_bessel_j0", [](Value x) {
     return where(is_inf(x), 0, sine_over_angle(x));
   }).promote(kFloat);
  r.add("deg2rad", widened<to_radians>).promote(kFloat);
  r.add("rad2deg", widened<to_degrees>).promote(kFloat);
}

}  // namespace pt2onnx::lower::math
