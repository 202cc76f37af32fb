#pragma once

// What a constant is, learnt by reading as little of it as possible.

#include <cstdint>

#include "tensor/constant.h"

namespace pt2onnx::inline tensor {

/// Whether dtypes, shapes and bits agree. Large tensors are read through only if they lie apart and samples agree.
bool same_bits(const Constant& a, const Constant& b);

/// Equal for constants with the same bits. It covers all of a small tensor, and a few samples of a large one.
uint64_t sample_hash(const Constant& tensor);

}  // namespace pt2onnx::inline tensor
