#pragma once

namespace pt2onnx {

struct OptimizeOptions {
  int opset = 20;  // Operators are only fused into ones that the target has.
};

/// Makes the graph of `Builder::current()` cheaper. It runs before `Builder::expand_sizes` and the legaliser.
void optimize(const OptimizeOptions& options);

/// Cleans up after the legaliser. It brings in only operators that every opset has, but they may be avoided ones.
void tidy();

}  // namespace pt2onnx
