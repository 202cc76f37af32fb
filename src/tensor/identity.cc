#include "tensor/identity.h"

#include <algorithm>
#include <cstring>

#include "tensor/dim_expr.h"
#include "tensor/packing.h"
#include "tensor/recipe.h"

namespace pt2onnx::inline tensor {
namespace {

constexpr int64_t kWhollyHashedBytes = 8192;
constexpr int64_t kSampleLength = 16;

const StoredRecipe* stored(const Constant& tensor) { return dynamic_cast<const StoredRecipe*>(tensor.recipe().get()); }

bool lie_together(const Constant& a, const Constant& b) {
  if (a.recipe() == b.recipe()) return true;
  const StoredRecipe* x = stored(a);
  const StoredRecipe* y = stored(b);
  return x && y && x->storage == y->storage && x->byte_offset == y->byte_offset;
}

uint64_t hash_bytes(uint64_t hash, const std::byte* bytes, int64_t size) {
  for (int64_t done = 0; done < size; done += 8) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + done, std::min<int64_t>(8, size - done));
    hash = mix_hash(hash, word);
  }
  return hash;
}

}  // namespace

bool same_bits(const Constant& a, const Constant& b) {
  if (a.dtype() != b.dtype() || a.sizes() != b.sizes() || int4_sizes(a) != int4_sizes(b)) return false;
  if (lie_together(a, b)) return true;
  if (a.byte_size() > kWhollyHashedBytes && sample_hash(a) != sample_hash(b)) return false;
  const int64_t width = byte_width(a.dtype());
  const int64_t step = 4 * kMebibyte / width;
  Residency a_residency;
  Residency b_residency;
  Scratch a_scratch;
  Scratch b_scratch;
  for (int64_t first = 0; first < a.numel(); first += step) {
    const int64_t count = std::min(step, a.numel() - first);
    const std::byte* x = a_scratch.fetch(*a.recipe(), first, count, a_residency);
    const std::byte* y = b_scratch.fetch(*b.recipe(), first, count, b_residency);
    if (std::memcmp(x, y, count * width) != 0) return false;
  }
  return true;
}

uint64_t sample_hash(const Constant& tensor) {
  const Recipe& recipe = *tensor.recipe();
  uint64_t hash = mix_hash(recipe.sizes.size(), static_cast<uint64_t>(recipe.dtype));
  for (const int64_t size : recipe.sizes) hash = mix_hash(hash, size);
  if (recipe.numel == 0) return hash;
  Residency residency;
  Scratch scratch;
  const auto add = [&](int64_t first, int64_t count) {
    hash = hash_bytes(hash, scratch.fetch(recipe, first, count, residency), count * recipe.width);
  };
  if (tensor.byte_size() <= kWhollyHashedBytes) {
    add(0, recipe.numel);
  } else {
    for (const int64_t first : {int64_t{0}, recipe.numel / 2, recipe.numel - kSampleLength}) add(first, kSampleLength);
  }
  return hash;
}

}  // namespace pt2onnx::inline tensor
