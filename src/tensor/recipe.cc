#include "tensor/recipe.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensor/layout.h"

namespace pt2onnx::inline tensor {
namespace {

// A transposed weight is crossed once for each block of its output. One that fits here is only mapped in once.
constexpr int64_t kResidentBytes = 28 * kMebibyte;
constexpr int64_t kMostElements = int64_t{1} << 56;

}  // namespace

void Residency::touch(const Storage& storage, std::span<const std::byte> part) {
  const Touched added{&storage, part.data(), part.data() + part.size()};
  const auto known = std::find_if(touched_.begin(), touched_.end(), [&](auto& t) { return t.storage == &storage; });
  Touched merged = added;
  int64_t growth = std::ssize(part);
  if (known != touched_.end()) {
    merged = {&storage, std::min(known->begin, added.begin), std::max(known->end, added.end)};
    growth = (merged.end - merged.begin) - (known->end - known->begin);
  }
  if (total_ + growth > kResidentBytes) {
    release();
    touched_.push_back(added);
    total_ = std::ssize(part);
    return;
  }
  (known != touched_.end() ? *known : touched_.emplace_back()) = merged;
  total_ += growth;
}

void Residency::release() {
  for (const Touched& part : touched_) part.storage->release({part.begin, part.end});
  touched_.clear();
}

Recipe::Recipe(DType element_dtype, Ints shape, const std::vector<Constant>& ingredients)
    : dtype(element_dtype), sizes(std::move(shape)), numel(element_count(sizes)), width(byte_width(dtype)) {
  if (numel > kMostElements) throw Error(kLimitExceeded, "a constant of shape {} is too large", to_shape(sizes));
  for (const Constant& ingredient : ingredients) steps += ingredient.recipe()->steps;
}

StoredRecipe::StoredRecipe(DType element_dtype, Ints shape, std::shared_ptr<const Storage> source, int64_t first_byte)
    : Recipe(element_dtype, std::move(shape)), storage(std::move(source)), byte_offset(first_byte) {}

void StoredRecipe::read(int64_t first, int64_t count, std::byte* out, Residency& residency) const {
  const int64_t step = 4 * kMebibyte / width;
  for (int64_t done = 0; done < count; done += step) {
    const int64_t length = std::min(step, count - done);
    std::memcpy(out + done * width, borrow(first + done, length, residency), length * width);
  }
}

const std::byte* StoredRecipe::borrow(int64_t first, int64_t count, Residency& residency) const {
  const auto part = storage->bytes().subspan(byte_offset + first * width, count * width);
  residency.touch(*storage, part);
  return part.data();
}

std::byte* Scratch::reserve(int64_t bytes) {
  if (bytes > size_) {
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(bytes);
    size_ = bytes;
  }
  return bytes_.get();
}

const std::byte* Scratch::fetch(const Recipe& recipe, int64_t first, int64_t count, Residency& residency) {
  if (const std::byte* borrowed = recipe.borrow(first, count, residency)) return borrowed;
  std::byte* out = reserve(count * recipe.width);
  recipe.read(first, count, out, residency);
  return out;
}

}  // namespace pt2onnx::inline tensor
