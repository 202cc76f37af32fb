#pragma once

#include <string_view>

#include "graph/scalar.h"

namespace pt2onnx::lower {

/// What a scatter does with an element that is there already.
enum class Combine : uint8_t { kReplace, kSum, kProduct, kMax, kMin, kMean };

/// By any of PyTorch's names for it.
Combine combine_named(std::string_view name);
/// The number that leaves another as it is.
Scalar identity_of(Combine combine, DType dtype);

/// `torch.scatter` and `torch.scatter_reduce`. The source may be larger than the indices.
Value scatter(Value x, int64_t axis, Value indices, Value source, Combine combine = Combine::kReplace,
              bool include_self = true);
/// Writes whole slices, as `index_copy` and `index_reduce` do. `positions` is a vector, and the source is cast and
/// broadcast to those slices.
Value put_along(Value x, int64_t axis, Value positions, Value source, Combine combine = Combine::kReplace,
                bool include_self = true);

}  // namespace pt2onnx::lower
