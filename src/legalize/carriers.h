#pragma once

// A carrier is a dtype in which a node can run when the target lacks the operator for the node's own.

#include <vector>

#include "graph/rewrite.h"
#include "target/capabilities.h"

namespace pt2onnx::legalize {

struct Carriers {
  /// From best to worst.
  enum class Fit : uint8_t { kNotNeeded, kExact, kNone };

  Fit fit = Fit::kNotNeeded;
  std::vector<DType> dtypes = {};  // One for each input.
  size_t worst_input = 0;          // The one that decided `fit`.
};

Carriers choose_carriers(const Node& node, const Capabilities& target);

/// The node on inputs cast to these dtypes, with its results cast back.
Replacement run_as(const Node& node, const std::vector<DType>& dtypes);

}  // namespace pt2onnx::legalize
