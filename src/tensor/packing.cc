#include "tensor/packing.h"

#include <algorithm>
#include <utility>

#include "tensor/recipe.h"

namespace pt2onnx::inline tensor {
namespace {

struct PackedRecipe final : Recipe {
  PackedRecipe(const Constant& source, Ints shape, int element_bits, bool keeps_sign)
      : Recipe(DType::kUInt8, std::move(shape), {source}), integers(source), bits(element_bits), is_int4(keeps_sign) {
    ensure(source.dtype() == DType::kInt8 && numel == (source.numel() * bits + 7) / 8, "{} integers are not {} bytes",
           source.numel(), numel);
  }

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override {
    auto* const bytes = reinterpret_cast<uint8_t*>(out);
    if (bits == 8) {
      integers.recipe()->read(first, count, out, residency);
      for (int64_t i = 0; i < count; ++i) bytes[i] ^= 0x80;
      return;
    }
    constexpr int64_t kStep = 8 * kMebibyte;
    Scratch scratch;
    for (int64_t done = 0; done < count; done += kStep) {
      const int64_t start = 2 * (first + done);
      const int64_t length = std::min(2 * std::min(kStep, count - done), integers.numel() - start);
      const std::byte* halves = scratch.fetch(*integers.recipe(), start, length, residency);
      pair_up(reinterpret_cast<const uint8_t*>(halves), length, is_int4 ? 0 : 0x88, bytes + done);
    }
  }

  static void pair_up(const uint8_t* __restrict halves, int64_t count, uint8_t flipped, uint8_t* __restrict out) {
    for (int64_t i = 0; i < count / 2; ++i) out[i] = ((halves[2 * i] & 15) | (halves[2 * i + 1] << 4)) ^ flipped;
    if (count % 2 != 0) out[count / 2] = (halves[count - 1] ^ flipped) & 15;
  }

  Constant integers;
  int bits;
  bool is_int4;
};

}  // namespace

Constant packed_unsigned(const Constant& integers, int bits, Ints sizes) {
  return Constant(std::make_shared<PackedRecipe>(integers, std::move(sizes), bits, false));
}

Constant packed_int4(const Constant& integers) {
  return Constant(std::make_shared<PackedRecipe>(integers, Ints{(integers.numel() + 1) / 2}, 4, true));
}

std::optional<Ints> int4_sizes(const Constant& tensor) {
  const auto* packed = dynamic_cast<const PackedRecipe*>(tensor.recipe().get());
  return packed != nullptr && packed->is_int4 ? std::optional(packed->integers.sizes()) : std::nullopt;
}

}  // namespace pt2onnx::inline tensor
