#include "lower/nn/nn.h"

namespace pt2onnx::lower {

void register_nn(Registry& r) {
  register_attention(r);
  register_convolutions(r);
  register_detection(r);
  register_einsum(r);
  register_embeddings(r);
  register_grid_sampling(r);
  register_interpolation(r);
  register_normalization(r);
  register_packed_sequences(r);
  register_patches(r);
  register_pooling(r);
  register_prepacked(r);
  register_products(r);
  register_recurrent(r);
}

}  // namespace pt2onnx::lower
