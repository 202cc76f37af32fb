#include "lower/quantized/quantized.h"

namespace pt2onnx::lower {

void register_quantized(Registry& r) {
  register_affine_quantization(r);
  register_decomposed_quantization(r);
  register_dynamic_quantization(r);
  register_packed_weights(r);
  register_quantized_embeddings(r);
  register_quantized_functions(r);
  register_quantized_layers(r);
  register_quantized_tensors(r);
}

}  // namespace pt2onnx::lower
