#pragma once

#include "lower/lowering.h"

namespace pt2onnx::lower {

/// Quantized models, as QuantizeLinear and DequantizeLinear around float operators.
void register_quantized(Registry& r);

void register_affine_quantization(Registry& r);
void register_decomposed_quantization(Registry& r);
void register_dynamic_quantization(Registry& r);
void register_packed_weights(Registry& r);
void register_quantized_embeddings(Registry& r);
void register_quantized_functions(Registry& r);
void register_quantized_layers(Registry& r);
void register_quantized_tensors(Registry& r);

}  // namespace pt2onnx::lower
