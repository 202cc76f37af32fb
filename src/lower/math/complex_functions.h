#pragma once

// Elementary functions of complex tensors, on their principal branches.

#include "graph/value.h"

namespace pt2onnx::math {

Value complex_log(Value z);
Value complex_sqrt(Value z);
Value complex_power(Value base, Value exponent);
Value complex_sin(Value z);
Value complex_cos(Value z);
Value complex_sinh(Value z);
Value complex_cosh(Value z);

template <Value (*kReal)(Value), Value (*kComplex)(Value)>
Value real_or_complex(Value x) {
  return is_complex(x.dtype()) ? kComplex(x) : kReal(x);
}

}  // namespace pt2onnx::math
