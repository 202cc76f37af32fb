#pragma once

#include "graph/algebra.h"

namespace pt2onnx {

/// A polynomial in t that equals `function` on [-1, 1] to the precision of t's dtype, float32 or float64.
/// The function must be smooth there, and of the order of 1.
Value approximate(Value t, long double (*function)(long double t));

/// The same for a function of x in [0, inf] that has a limit at infinity. `middle` is the x that goes to t = 0.
template <long double (*kFunction)(long double x), int kMiddle>
Value approximate_on_half_line(Value x) {
  return approximate(1 - (2 * kMiddle) / (x + kMiddle),
                     [](long double t) { return kFunction(kMiddle * (1 + t) / (1 - t)); });
}

}  // namespace pt2onnx
