#pragma once

namespace pt2onnx {

struct PrecisionOptions {
  bool keep_io_dtypes = false;
};

/// Makes the graph of `Builder::current()` store and compute in float16 what it did in float32, but for the steps that
/// need float32's range. It runs between `optimize` and the legaliser.
void use_float16(const PrecisionOptions& options);

}  // namespace pt2onnx
