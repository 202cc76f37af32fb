#pragma once

#include "graph/graph.h"
#include "support/function_ref.h"

namespace pt2onnx::inline graph {

/// Values that take the place of a node's outputs, or none to keep the node. The place of an output that has no
/// uses may be absent or left off the end.
using Replacement = Values;

/// Shows `rule` every live node of the current builder's graph, after the nodes that it uses, with its inputs up to
/// date. The builder points at the node's block and location, so the rule simply builds the replacement.
/// The new nodes are shown to the rule in turn, so a rule must not match its own result. It must not use its node's
/// outputs, nor sizes that only they define. Nodes whose inputs became constant or equal are folded and merged.
/// Returns whether anything changed.
bool rewrite(FunctionRef<Replacement(Node&)> rule);

/// Puts other expressions for the same numbers into every kSizes node, which then depends on the sources of those.
void respell_sizes(FunctionRef<Dim(Dim)> change);

/// For a rule: moves a block's nodes into its parent, and returns its outputs. The block has no inputs.
Values inline_block(Block* block);

}  // namespace pt2onnx::inline graph
