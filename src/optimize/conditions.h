#pragma once

#include <optional>

#include "graph/graph.h"

namespace pt2onnx::optimize {

/// What every element of a bool tensor is, if the last few operators that compute it tell.
std::optional<bool> known_truth(Value condition);

/// Inlines each If whose condition is known, and takes out of the others what both sides agree on.
void simplify_branches();

}  // namespace pt2onnx::optimize
