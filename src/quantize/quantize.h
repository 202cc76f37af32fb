#pragma once

#include <cstdint>

#include "target/profile.h"

namespace pt2onnx::quantize {

struct Calibration;

/// The first opsets whose DequantizeLinear has a scale for each row; and blocks and 4 bits.
inline constexpr int kFirstOpsetWithRowScales = 13;
inline constexpr int kFirstOpsetWithBlocks = 21;

enum class Quantization : uint8_t { kInt4Weights, kInt8Weights, kInt8 };

/// Replaces the learnt weights of `Builder::current()` by integers, in the forms that the target runs best.
/// It runs after `optimize`, and after any change of dtype. There need not be a calibration.
void quantize_model(Quantization mode, const Profile& target, Calibration* calibration);

/// Gives the same forms to weights that come with their own integers and scales, and changes no number.
void pack_given_weights(const Profile& target);

}  // namespace pt2onnx::quantize
