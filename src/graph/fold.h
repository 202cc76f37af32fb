#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace pt2onnx::inline graph {

/// Evaluates a node whose inputs are all constant and whose outputs have these static types: a small result at once,
/// a large one as a recipe. None if the operator cannot be evaluated, or the result would inflate the file.
std::optional<std::vector<Constant>> fold(const Node& node, const std::vector<ValueType>& types);

/// The same for a node with one output, even if the result is much larger than the inputs.
std::optional<Constant> fold_at_any_size(const Node& node, const ValueType& type);

}  // namespace pt2onnx::inline graph
