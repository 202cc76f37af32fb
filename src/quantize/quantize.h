#pragma once

#include <cstdint>

#include "target/profile.h"

namespace pt2onnx {

/// The first opset whose DequantizeLinear has blocks and 4 bits.
inline constexpr int kFirstOpsetWithBlocks = 21;

enum class Quantization : uint8_t { kInt4Weights, kInt8Weights };

/// Replaces the learnt weights of `Builder::current()` by integers, in the forms that the target runs best.
/// It runs after `optimize`, and after any change of dtype.
void quantize_model(Quantization mode, const Profile& target);

}  // namespace pt2onnx
