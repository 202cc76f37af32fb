#pragma once

#include <optional>
#include <vector>

#include "tensor/dtype.h"

namespace pt2onnx::optimize {

struct PrecisionOptions {
  DType dtype = DType::kFloat16;  // Or bfloat16.
  bool keep_io_dtypes = false;
  /// The greatest that each element of the output of `add_peaks_output` has been, on real inputs.
  std::optional<std::vector<double>> peaks = {};
};

/// Makes the graph of `Builder::current()` store and compute in 16 bits what it did in float32, but for the steps that
/// need float32's range or digits. It runs between `optimize` and the legaliser.
void narrow_floats(const PrecisionOptions& options);

}  // namespace pt2onnx::optimize
