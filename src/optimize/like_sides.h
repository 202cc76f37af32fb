#pragma once

namespace pt2onnx::optimize {

/// Removes each If of which one side also gives what the other would, as in "resize if the sizes differ".
void merge_like_sides();

}  // namespace pt2onnx::optimize
