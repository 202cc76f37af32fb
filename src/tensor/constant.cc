#include "tensor/constant.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensor/computed_storage.h"
#include "tensor/convert.h"
#include "tensor/layout.h"
#include "tensor/recipe.h"
#include "tensor/views.h"

namespace pt2onnx::inline tensor {
namespace {

struct HeldRecipe final : Recipe {
  HeldRecipe(DType element_dtype, Ints shape, std::vector<std::byte> elements)
      : Recipe(element_dtype, std::move(shape)), bytes(std::move(elements)) {
    ensure(std::ssize(bytes) == numel * width, "{} bytes are not {} elements of {}", bytes.size(), numel, dtype);
  }

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override {
    std::memcpy(out, borrow(first, count, residency), count * width);
  }
  const std::byte* borrow(int64_t first, int64_t /*count*/, Residency& /*residency*/) const override {
    return bytes.data() + first * width;
  }

  std::vector<std::byte> bytes;
};

/// Whether every element lies among the first `capacity`, checked so that nothing can overflow.
bool fits(const Layout& layout, int64_t capacity) {
  int64_t lowest = layout.offset;
  int64_t highest = layout.offset;
  for (size_t axis = 0; axis < layout.sizes.size(); ++axis) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(layout.sizes[axis] - 1, layout.strides[axis], &reach)) return false;
    int64_t& end = reach < 0 ? lowest : highest;
    if (__builtin_add_overflow(end, reach, &end)) return false;
  }
  return lowest >= 0 && highest < capacity;
}

template <typename Lane>
Constant from_numbers(DType dtype, Ints sizes, const std::vector<Lane>& numbers) {
  // Complex elements come as pairs of numbers, or as their real parts alone.
  std::vector<Lane> pairs;
  if (is_complex(dtype) && std::ssize(numbers) == element_count(sizes)) {
    for (const Lane real : numbers) pairs.insert(pairs.end(), {real, 0});
  }
  const std::vector<Lane>& parts = pairs.empty() ? numbers : pairs;
  const DType component = component_dtype(dtype);
  std::vector<std::byte> bytes(parts.size() * byte_width(component));
  store(component, parts.data(), std::ssize(parts), bytes.data());
  return Constant::from_bytes(dtype, std::move(sizes), std::move(bytes));
}

template <typename Lane>
std::vector<Lane> to_numbers(const Recipe& recipe) {
  if (recipe.numel == 0) return {};
  std::vector<Lane> numbers(is_complex(recipe.dtype) ? 2 * recipe.numel : recipe.numel);
  Residency residency;
  Scratch scratch;
  load(component_dtype(recipe.dtype), scratch.fetch(recipe, 0, recipe.numel, residency), std::ssize(numbers),
       numbers.data());
  return numbers;
}

}  // namespace

Constant Constant::view(std::shared_ptr<const Storage> storage, DType dtype, Ints sizes, Ints strides, int64_t offset) {
  Layout layout{std::move(sizes), std::move(strides), offset};
  const bool has_negative_size = std::any_of(layout.sizes.begin(), layout.sizes.end(), [](int64_t n) { return n < 0; });
  if (has_negative_size || layout.sizes.size() != layout.strides.size()) {
    throw Error(kBadFile, "a tensor has the sizes {} and the strides {}", to_shape(layout.sizes),
                to_shape(layout.strides));
  }
  if (element_count(layout.sizes) == 0) return from_bytes(dtype, std::move(layout.sizes), {});
  const int64_t width = byte_width(dtype);
  if (!fits(layout, storage->size() / width)) {
    throw Error(kBadFile, "a {} tensor of shape {} reaches outside its storage of {} bytes", dtype,
                to_shape(layout.sizes), storage->size());
  }
  const auto* computed = dynamic_cast<const ComputedStorage*>(storage.get());
  if (computed && computed->elements().dtype() == dtype) return strided(computed->elements(), std::move(layout));
  const int64_t lowest = layout.lowest();
  const Constant span(
      std::make_shared<StoredRecipe>(dtype, Ints{layout.highest() - lowest + 1}, std::move(storage), lowest * width));
  layout.offset -= lowest;
  return strided(span, std::move(layout));
}

Constant Constant::from_ints(DType dtype, Ints sizes, const Ints& values) {
  return from_numbers(dtype, std::move(sizes), values);
}

Constant Constant::from_doubles(DType dtype, Ints sizes, const std::vector<double>& values) {
  return from_numbers(dtype, std::move(sizes), values);
}

Constant Constant::from_bytes(DType dtype, Ints sizes, std::vector<std::byte> bytes) {
  return Constant(std::make_shared<HeldRecipe>(dtype, std::move(sizes), std::move(bytes)));
}

Constant::Constant(std::shared_ptr<const Recipe> recipe) : recipe_(std::move(recipe)) {}

DType Constant::dtype() const { return recipe_->dtype; }

const Ints& Constant::sizes() const { return recipe_->sizes; }

int64_t Constant::numel() const { return recipe_->numel; }

int64_t Constant::byte_size() const { return recipe_->numel * recipe_->width; }

bool Constant::is_held() const { return dynamic_cast<const HeldRecipe*>(recipe_.get()) != nullptr; }

Ints Constant::ints() const { return to_numbers<int64_t>(*recipe_); }

std::vector<double> Constant::doubles() const { return to_numbers<double>(*recipe_); }

void Constant::read(int64_t first, int64_t count, std::byte* out) const {
  ensure(first >= 0 && count >= 0 && count <= numel() - first, "read {} elements from {} of {}", count, first, numel());
  if (count == 0) return;
  Residency residency;
  recipe_->read(first, count, out, residency);
}

void Constant::stream(FunctionRef<void(std::span<const std::byte>)> consume) const {
  // Each block of a transposed tensor crosses all of its source, so a large one is cut into few blocks.
  // Every further step of a recipe needs room for a block too.
  const int64_t largest_block = (recipe_->steps == 2 ? 32 : 16) * kMebibyte;
  const int64_t step = std::clamp(byte_size() / 8, 2 * kMebibyte, largest_block) / recipe_->width;
  Residency residency;
  Scratch scratch;
  for (int64_t first = 0; first < numel(); first += step) {
    const int64_t count = std::min(step, numel() - first);
    consume({scratch.fetch(*recipe_, first, count, residency), static_cast<size_t>(count * recipe_->width)});
  }
}

}  // namespace pt2onnx::inline tensor
