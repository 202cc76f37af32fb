#pragma once

// How large the float32 tensors of a graph become, which only running it can tell.

#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace pt2onnx::optimize {

/// Gives the graph of `Builder::current()` a last output: the greatest finite magnitude in each float32 tensor, or -1
/// for one in a branch or a loop that did not run.
void add_peaks_output();

/// By such peaks of the same graph: the values that have passed the limit, or that were never computed.
std::unordered_set<const ValueData*> values_beyond(double limit, const std::vector<double>& peaks);

}  // namespace pt2onnx::optimize
