#include "quantize/block_rounding.h"

#include <algorithm>
#include <cfloat>
#include <cstring>

namespace pt2onnx::quantize {
namespace {

// Compilers do not vectorise sums and extrema of floats by themselves. This width gives the same bits on any machine.
constexpr int64_t kLanes = 4;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));

/// Adding this rounds to the nearest even integer, which is then in the low bits.
constexpr float kRounder = 0x1.8p23F;

Floats floats_at(const std::byte* numbers, int64_t place) {
  Floats x;
  std::memcpy(&x, numbers + place * sizeof(float), sizeof x);
  return x;
}

Floats lesser(Floats a, Floats b) { return a < b ? a : b; }
Floats greater(Floats a, Floats b) { return a > b ? a : b; }
Floats plus(Floats a, Floats b) { return a + b; }

/// Each lane of the result combines the lanes of one of the four.
template <Floats (*kCombine)(Floats, Floats)>
Floats across(const Floats (&x)[kLanes]) {
  const auto halved = [](Floats a, Floats b) {
    return kCombine(__builtin_shufflevector(a, b, 0, 2, 4, 6), __builtin_shufflevector(a, b, 1, 3, 5, 7));
  };
  return halved(halved(x[0], x[1]), halved(x[2], x[3]));
}

/// Four blocks go together, so that what each needs only once is done in vectors too.
struct FourBlocks {
  const std::byte* numbers[kLanes];
  int8_t* integers[kLanes];
  int64_t length;
  const WeightGrid& grid;

  Floats steps() const {
    Floats lows[kLanes] = {}, highs[kLanes] = {};
    for (int64_t i = 0; i < length; i += kLanes) {
#pragma GCC unroll 4
      for (int64_t block = 0; block < kLanes; ++block) {
        const Floats x = floats_at(numbers[block], i);
        lows[block] = lesser(lows[block], x);
        highs[block] = greater(highs[block], x);
      }
    }
    const Floats low = across<lesser>(lows), high = across<greater>(highs);
    const auto least = static_cast<float>(grid.least), greatest = static_cast<float>(grid.greatest);
    if (grid.has_signed_scales) return (high > -low ? high : low) / least;
    // An extreme may lie a little beyond the last integer, and still rounds to it.
    return greater(high / (greatest + 0.4F), low / (least - 0.4F));
  }

  Floats round() const {
    const Floats zero = {}, step = steps();
    const Floats inverse = greater(step, -step) < FLT_MIN ? zero : 1 / step;
    const Floats ceiling = zero + static_cast<float>(grid.greatest);
    Floats products[kLanes], squares[kLanes];
    for (int64_t block = 0; block < kLanes; ++block) {
      Floats product = {}, square = {};
      for (int64_t i = 0; i < length; i += kRoundedAtOnce) {
        int32_t bits[kRoundedAtOnce];
#pragma GCC unroll 4
        for (int64_t j = 0; j < kRoundedAtOnce; j += kLanes) {
          const Floats exact = floats_at(numbers[block], i + j) * inverse[block];
          const Floats shifted = lesser(exact, ceiling) + kRounder;  // No step leaves a number below the grid.
          const Floats rounded = shifted - kRounder;
          product += exact * rounded;  // A NaN or an infinity makes this NaN.
          square += rounded * rounded;
          std::memcpy(bits + j, &shifted, sizeof shifted);
        }
        int8_t* __restrict const out = integers[block] + i;
        for (int64_t j = 0; j < kRoundedAtOnce; ++j) out[j] = static_cast<int8_t>(bits[j]);
      }
      products[block] = product;
      squares[block] = square;
    }
    const Floats product = across<plus>(products), square = across<plus>(squares);
    return square == 0 ? 1 + product : step * (product / square);
  }
};

}  // namespace

void round_blocks(const std::byte* numbers, int64_t count, int64_t length, const WeightGrid& grid, int8_t* integers,
                  float* scales) {
  for (int64_t first = 0; first < count; first += kLanes) {
    FourBlocks four{{}, {}, length, grid};
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const int64_t start = std::min(first + lane, count - 1) * length;
      four.numbers[lane] = numbers + start * sizeof(float);
      four.integers[lane] = integers + start;
    }
    const Floats found = four.round();
    for (int64_t lane = 0; lane < std::min(kLanes, count - first); ++lane) scales[first + lane] = found[lane];
  }
}

}  // namespace pt2onnx::quantize
