#pragma once

// How each layer is quantized: all that follows from the mode and the target.

#include "quantize/layers.h"
#include "quantize/quantize.h"
#include "quantize/stored_matrix.h"

namespace pt2onnx::quantize {

class Scheme {
 public:
  /// Throws if the target cannot express the mode.
  Scheme(Quantization mode, const Profile& target, bool is_calibrated);

  bool rounds_activations() const { return mode_ == Quantization::kInt8; }
  DType activation_dtype() const { return is_unsigned_ ? DType::kUInt8 : DType::kInt8; }
  /// Whether the target computes in integers only between pairs. If not, it needs them only before a layer.
  bool needs_rounded_results() const { return needs_rounded_results_; }
  /// Whether a product is spelt with MatMulInteger, which leaves nothing for a runtime to recognise.
  bool spells_integer_products() const { return has_integer_products_ && has_fragile_products_; }
  bool can_round_dynamically() const { return has_integer_products_; }

  bool covers(const WeightedLayer& layer) const;
  /// Whether a calibration sees the layer's input. It cannot see into a branch or a loop.
  bool observes(const WeightedLayer& layer) const;
  bool rounds_result(const WeightedLayer& layer) const;
  /// Whether factors for the channels of its input or its result can go into its weight.
  bool takes_factors(const WeightedLayer& layer) const;

  WeightGrid grid_of(const WeightedLayer& layer) const;
  StoredMatrix store(const WeightedLayer& layer, QuantizedMatrix matrix) const;

 private:
  Quantization mode_;
  bool is_calibrated_;
  bool is_packed_;
  bool has_blocks_;
  bool is_unsigned_;
  bool saturates_;
  bool needs_rounded_results_;
  bool has_fragile_products_;
  bool has_integer_products_;
};

}  // namespace pt2onnx::quantize
