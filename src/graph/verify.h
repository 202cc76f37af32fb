#pragma once

#include <vector>

#include "graph/graph.h"

namespace pt2onnx::inline graph {

/// What the passes so far have promised of a graph, beside its being well formed.
struct Contract {
  bool has_no_complex = false;
  std::vector<Op> gone = {};  // Operators that are no longer in it.
};

/// Throws an internal error if the graph breaks the contract.
void verify(Graph& graph, const Contract& contract);

}  // namespace pt2onnx::inline graph
