#include "lower/math/complex_functions.h"

#include "graph/ops.h"
#include "lower/math/elementwise.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::math {

Value complex_log(Value z) { return make_complex(op::Log(complex_abs(z)), atan2(imaginary_part(z), real_part(z))); }

Value complex_sqrt(Value z) {
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  // The larger part comes without cancellation, and the smaller follows from it.
  const Value larger = op::Sqrt((complex_abs(z) + op::Abs(x)) * 0.5);
  const Value smaller = op::Abs(y) / where(equal(larger, 0), 1, larger * 2);
  return make_complex(where(x < 0, smaller, larger), copy_sign(where(x < 0, larger, smaller), y));
}

Value complex_power(Value base, Value exponent) {
  const Value at_zero = cast(~is_nonzero(exponent), base.dtype());
  return where(is_nonzero(base) | (real_part(exponent) < 0), op::Exp(exponent * complex_log(base)), at_zero);
}

Value complex_sin(Value z) {
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  return make_complex(op::Sin(x) * op::Cosh(y), op::Cos(x) * op::Sinh(y));
}

Value complex_cos(Value z) {
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  return make_complex(op::Cos(x) * op::Cosh(y), -op::Sin(x) * op::Sinh(y));
}

Value complex_sinh(Value z) {
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  return make_complex(op::Sinh(x) * op::Cos(y), op::Cosh(x) * op::Sin(y));
}

Value complex_cosh(Value z) {
  const Value x = real_part(z);
  const Value y = imaginary_part(z);
  return make_complex(op::Cosh(x) * op::Cos(y), op::Sinh(x) * op::Sin(y));
}

}  // namespace pt2onnx::math
