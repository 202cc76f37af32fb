#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

// These work on the last two axes. A positive offset lies above the main diagonal.

Value eye(Dim rows, Dim columns, DType dtype);
Value triu(Value x, Dim offset = 0);
Value tril(Value x, Dim offset = 0);
/// The diagonal of each matrix.
Value diagonal(Value x, Dim offset = 0);
/// Square matrices with the last axis of `x` on a diagonal.
Value diag_embed(Value x, Dim offset = 0);

}  // namespace pt2onnx::lower
