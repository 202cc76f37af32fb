#pragma once

namespace pt2onnx::optimize {

/// Where the builder folded the transpose of a weight that is also used as it is, brings the Transpose back, so that
/// a tied embedding is stored once.
void restore_tied_weights();

/// Stores weights with the same bits once.
void share_equal_weights();

}  // namespace pt2onnx::optimize
