#pragma once

#include <vector>

#include "graph/graph.h"

namespace pt2onnx::inline graph {

/// The types of a node's outputs. It also puts the node in normal form: axes are counted from the front, and
/// reductions, Squeeze, Slice and Transpose spell out the axes, steps and order that they may omit.
std::vector<ValueType> infer_types(Node& node);

/// How many items a node that searches its input can find. INT64_MAX for other nodes.
int64_t most_found(const Node& node);

/// The elements of each output, if they follow from the inputs' `contents` and shapes. Otherwise empty.
std::vector<Shape> infer_contents(const Node& node, const std::vector<ValueType>& types);

}  // namespace pt2onnx::inline graph
