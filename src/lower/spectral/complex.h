#pragma once

// The parts of complex numbers. Each function also takes a real tensor, as one whose imaginary part is 0.

#include "graph/value.h"

namespace pt2onnx::lower {

Value make_complex(Value real, Value imaginary);
Value real_part(Value x);
Value imaginary_part(Value x);
Value conjugate(Value x);
/// |x| and its square, which are real.
Value complex_abs(Value x);
Value squared_abs(Value x);

}  // namespace pt2onnx::lower
