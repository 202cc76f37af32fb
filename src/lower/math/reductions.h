#pragma once

// Reductions with PyTorch's meaning for NaN and empty tensors. Each reduces exactly the axes that it is given.

#include <optional>

#include "graph/algebra.h"

namespace pt2onnx::lower::math {

/// The axes that a `dim` argument names, sorted: all of them if it is None or empty, and none of a scalar.
Ints reduced_axes(Value x, const std::optional<Ints>& dims);
Ints reduced_axis(Value x, std::optional<int64_t> dim);
/// How many elements go into each result.
Dim reduced_count(Value x, const Ints& axes);
/// Drops the axes that a reduction left at size 1, unless they are to be kept.
Value drop_axes(Value reduced, const Ints& axes, bool keep_axes);

Value mean(Value x, const Ints& axes, bool keep_axes = false);
Value amax(Value x, const Ints& axes, bool keep_axes = false);
Value amin(Value x, const Ints& axes, bool keep_axes = false);
/// These take any dtype. They give bool, or int64 for the count.
Value any(Value x, const Ints& axes, bool keep_axes = false);
Value all(Value x, const Ints& axes, bool keep_axes = false);
Value count_nonzero(Value x, const Ints& axes, bool keep_axes = false);
Value logsumexp(Value x, const Ints& axes, bool keep_axes = false);
/// The p-norm, for any p. It is real even if x is complex.
Value vector_norm(Value x, double p, const Ints& axes, bool keep_axes = false);

}  // namespace pt2onnx::lower::math
