#pragma once

namespace pt2onnx::optimize {

/// Attention whose keys and values are an input of the graph, extended by new ones, becomes GroupQueryAttention.
void fuse_cached_attention();

}  // namespace pt2onnx::optimize
