#pragma once

namespace pt2onnx::legalize {

/// Rewrites the quantized parts of `Builder::current()`'s graph as Caffe2's Int8 operators, whose tensors carry their
/// own scale and zero point. An operator that Caffe2 lacks stays in floats, between Int8Dequantize and Int8Quantize.
/// It runs before `optimize`, which would disturb the patterns.
void use_caffe2_int8();

}  // namespace pt2onnx::legalize
