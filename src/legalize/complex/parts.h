#pragma once

// Complex arithmetic on real and imaginary parts.

#include "graph/value.h"

namespace pt2onnx::legalize {

struct Parts {
  Value re;
  Value im;
};

/// A real value has zeros for its imaginary part.
Parts parts_of(Value z);
Value to_complex(const Parts& z);

Parts operator*(const Parts& a, const Parts& b);
Parts operator/(const Parts& a, const Parts& b);
Parts reciprocal(const Parts& z);
Parts exponential(const Parts& z);
/// The principal values, with the cut along the negative reals.
Parts logarithm(const Parts& z);
Parts square_root(const Parts& z);
Parts power(const Parts& base, const Parts& exponent);
Parts sine(const Parts& z);
Parts cosine(const Parts& z);
Parts hyperbolic_sine(const Parts& z);
Parts hyperbolic_cosine(const Parts& z);

}  // namespace pt2onnx::legalize
