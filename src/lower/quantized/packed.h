#pragma once

// Packed weights. Each is a list in the layout that PyTorch pickles, whether a file held it or a `*_prepack` made it.

#include <optional>

#include "lower/operand.h"

namespace pt2onnx::lower {

struct PackedLinear {
  explicit PackedLinear(const Operand& packed);

  Operand weight;  // Quantized, or floats that are to be rounded to float16.
  std::optional<Value> bias;
};

struct PackedConvolution {
  /// `rank` counts the spatial axes. PyTorch packs a convolution over one as a convolution over two.
  PackedConvolution(const Operand& packed, int64_t rank);

  /// The float convolution of x with this one's geometry.
  Value apply(Value x, Value float_weight, std::optional<Value> float_bias) const;

  Quantized weight;
  std::optional<Value> bias;
  Ints stride;
  Ints padding;
  Ints dilation;
  Ints output_padding;
  int64_t groups = 1;
  bool is_transposed = false;
};

}  // namespace pt2onnx::lower
