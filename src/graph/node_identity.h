#pragma once

// When two nodes compute the same thing.

#include "graph/graph.h"

namespace pt2onnx::inline graph {

/// Whether the node may be merged with an equal one.
bool is_shareable(const Node& node);
/// These two look at a kSizes node's output, and at nothing but the inputs, attributes and weight of others.
uint64_t hash_node(const Node& node);
bool same_computation(const Node& a, const Node& b);

}  // namespace pt2onnx::inline graph
