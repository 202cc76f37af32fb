#pragma once

// Nodes of ONNX's own domain that users wrote for some opset.

#include <optional>
#include <string>

#include "graph/graph.h"

namespace pt2onnx::hooks {

struct StandardNode {
  std::string type;
  int opset = 0;
  Values inputs;
  std::vector<Attribute> attributes;
  size_t output_count = 1;
};

/// Builds it as one of our own nodes, which are inferred, folded and legalised. None if its meaning could change.
std::optional<Values> adopt(StandardNode node);
/// Throws unless the node means the same in the `target` opset, where it will be written as it is.
void check_can_pass_through(const StandardNode& node, int target);

}  // namespace pt2onnx::hooks
