#pragma once

#include "graph/graph.h"

namespace pt2onnx::optimize {

/// For the last node of gated experts that each take a run of sorted rows: the same as one MoE. Absent for any other.
Value fuse_experts(const Node& node);

}  // namespace pt2onnx::optimize
