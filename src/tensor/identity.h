#pragma once

// What a constant is and where it lies, learnt by reading as little of it as possible.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "tensor/constant.h"

namespace pt2onnx {

/// Whether dtypes, shapes and bits agree. Large tensors are read through only if they lie apart and samples agree.
bool same_bits(const Constant& a, const Constant& b);

/// Equal for constants with the same bits. It covers all of a small tensor, and a few samples of a large one.
uint64_t sample_hash(const Constant& tensor);

struct MappedRange {
  const MappedFile* file;
  std::span<const std::byte> bytes;  // A part of `file->bytes()`.
};

/// Where a mapped file holds exactly the constant's bytes, if one does, so that the kernel can copy them.
std::optional<MappedRange> mapped_range(const Constant& tensor);

}  // namespace pt2onnx
