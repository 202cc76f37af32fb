#pragma once

#include "lower/lowering.h"

namespace pt2onnx::lower {

/// The layers of neural networks, and the matrix products beneath them.
void register_nn(Registry& r);

void register_attention(Registry& r);
void register_convolutions(Registry& r);
void register_detection(Registry& r);
void register_einsum(Registry& r);
void register_embeddings(Registry& r);
void register_grid_sampling(Registry& r);
void register_interpolation(Registry& r);
void register_normalization(Registry& r);
void register_packed_sequences(Registry& r);
void register_patches(Registry& r);
void register_pooling(Registry& r);
void register_prepacked(Registry& r);
void register_products(Registry& r);
void register_recurrent(Registry& r);

}  // namespace pt2onnx::lower
