#pragma once

// The inner loops of rounding to nearest.

#include <cstddef>
#include <cstdint>

#include "quantize/rounding.h"

namespace pt2onnx::quantize {

/// A block's length is a multiple of this.
inline constexpr int64_t kRoundedAtOnce = 16;

/// Rounds `count` blocks of float32, which need not be aligned. Each gets the scale with which its integers come
/// nearest to it, which is not finite if one of its numbers is not.
void round_blocks(const std::byte* numbers, int64_t count, int64_t length, const WeightGrid& grid, int8_t* integers,
                  float* scales);

}  // namespace pt2onnx::quantize
