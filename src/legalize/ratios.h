#pragma once

namespace pt2onnx::legalize {

/// Python scales sizes in float64, as in `int(height * 800 / longest)`, and the last digit decides the result. This
/// does such arithmetic in integers, with float64's very roundings.
void scale_sizes_in_integers();

}  // namespace pt2onnx::legalize
