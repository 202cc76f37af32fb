#pragma once

#include "graph/rewrite.h"

namespace pt2onnx::legalize {

inline bool holds_complex(Value value) { return value && is_complex(value.dtype()); }

/// Computes a node that has complex inputs or outputs from reals: it reads each such input through `view_as_real`,
/// and gives each such output as a `view_as_complex`. Refuses an operator that it has no rule for.
Replacement compute_with_reals(const Node& node);

}  // namespace pt2onnx::legalize
