#pragma once

namespace pt2onnx::optimize {

/// Folds the computations on constants that grow on the way and end no larger than they began, such as the weight
/// norm of a float16 layer. The builder stops at the first step that grows.
void fold_constant_chains();

}  // namespace pt2onnx::optimize
