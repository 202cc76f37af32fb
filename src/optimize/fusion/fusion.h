#pragma once

// What makes a model faster on a target that has the domain com.microsoft. Each was measured: benchmarks/fusions.py.

#include "target/profile.h"

namespace pt2onnx::optimize {

/// Linear layers that read one tensor become one wider layer and a Split. It runs before weights are quantized.
void pack_projections();

/// No pass looks into the nodes that this makes, so it runs after every change of dtype.
void fuse_for_microsoft(const Profile& target);

}  // namespace pt2onnx::optimize
