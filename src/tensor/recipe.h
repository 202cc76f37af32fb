#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensor/constant.h"

namespace pt2onnx::inline tensor {

inline constexpr int64_t kMebibyte = int64_t{1} << 20;

/// Tracks which parts of storages a read has touched, and releases them before they add up.
class Residency {
 public:
  Residency() = default;
  ~Residency() { release(); }
  Residency(const Residency&) = delete;
  Residency& operator=(const Residency&) = delete;

  /// To be called before the part is read.
  void touch(const Storage& storage, std::span<const std::byte> part);

 private:
  struct Touched {
    const Storage* storage;
    const std::byte* begin;
    const std::byte* end;
  };

  void release();

  std::vector<Touched> touched_;
  int64_t total_ = 0;
};

/// How to produce a constant's elements. Recipes are immutable, so several threads may read one.
struct Recipe {
  /// Throws `kLimitExceeded` if the size in bytes is beyond all reason.
  Recipe(DType element_dtype, Ints shape, const std::vector<Constant>& ingredients = {});
  virtual ~Recipe() = default;
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;

  /// Writes `count` elements, at least one, from the `first` in row-major order.
  virtual void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const = 0;
  /// The same elements where they already lie in memory, or null if they have to be computed.
  virtual const std::byte* borrow(int64_t /*first*/, int64_t /*count*/, Residency& /*residency*/) const {
    return nullptr;
  }

  DType dtype;
  Ints sizes;
  int64_t numel;
  int64_t width;
  /// How many recipes lie behind one element. It bounds both the depth of a read and its repeated work.
  int64_t steps = 1;
};

/// Elements that lie in row-major order in a storage.
struct StoredRecipe final : Recipe {
  StoredRecipe(DType element_dtype, Ints shape, std::shared_ptr<const Storage> source, int64_t first_byte);

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override;
  const std::byte* borrow(int64_t first, int64_t count, Residency& residency) const override;

  std::shared_ptr<const Storage> storage;
  int64_t byte_offset;
};

/// Room for elements that have to be computed. It is not initialised.
class Scratch {
 public:
  std::byte* reserve(int64_t bytes);
  /// The elements, borrowed if they can be and computed here if not. They stay valid until the next call.
  const std::byte* fetch(const Recipe& recipe, int64_t first, int64_t count, Residency& residency);

 private:
  std::unique_ptr<std::byte[]> bytes_;
  int64_t size_ = 0;
};

}  // namespace pt2onnx::inline tensor
