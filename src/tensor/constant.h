#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "support/function_ref.h"
#include "tensor/dim.h"
#include "tensor/dtype.h"

namespace pt2onnx::inline support {
class MappedFile;
}

namespace pt2onnx::inline tensor {

struct Recipe;

/// Bytes that tensors view: a part of a mapped archive, PyTorch's memory, or our own. They may be unaligned.
class Storage {
 public:
  virtual ~Storage() = default;
  virtual int64_t size() const = 0;
  /// May be slow the first time, for a compressed entry or a tensor on a GPU. Safe to call from several threads.
  virtual std::span<const std::byte> bytes() const = 0;
  /// Says that a part of `bytes()` was consumed and need not stay resident.
  virtual void release(std::span<const std::byte> /*part*/) const {}
  /// The mapping that `bytes()` lies in, if any.
  virtual const MappedFile* file() const { return nullptr; }
};

/// An immutable tensor known at export time. Its elements are only produced when read, block by block.
class Constant {
 public:
  /// Offset and strides count elements. Throws `kBadFile` if the view reaches outside the storage.
  static Constant view(std::shared_ptr<const Storage> storage, DType dtype, Ints sizes, Ints strides, int64_t offset);
  /// These convert the values to `dtype`.
  static Constant from_ints(DType dtype, Ints sizes, const Ints& values);
  static Constant from_doubles(DType dtype, Ints sizes, const std::vector<double>& values);
  static Constant from_bytes(DType dtype, Ints sizes, std::vector<std::byte> bytes);
  explicit Constant(std::shared_ptr<const Recipe> recipe);

  DType dtype() const;
  const Ints& sizes() const;
  int64_t numel() const;
  int64_t byte_size() const;
  /// Whether its elements have been computed, and lie in our own memory.
  bool is_held() const;

  /// All elements in row-major order, converted. For small tensors. A complex element gives two doubles.
  Ints ints() const;
  std::vector<double> doubles() const;
  /// Writes `count` elements from the `first`, in row-major order and the tensor's own dtype.
  void read(int64_t first, int64_t count, std::byte* out) const;
  /// Hands over all bytes in blocks of a few MiB, and releases mapped pages behind it.
  void stream(FunctionRef<void(std::span<const std::byte>)> consume) const;

  const std::shared_ptr<const Recipe>& recipe() const { return recipe_; }

 private:
  std::shared_ptr<const Recipe> recipe_;
};

}  // namespace pt2onnx::inline tensor
