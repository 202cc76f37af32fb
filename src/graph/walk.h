#pragma once

// What the walks over a graph share.

#include "graph/graph.h"

namespace pt2onnx::inline graph {

/// The value that has taken this one's place, or itself.
inline Value resolve(Value value) {
  while (value && value.data().replacement) value = value.data().replacement;
  return value;
}

/// Where a node holds the `index`-th value that it needs: its inputs, then its blocks' outputs. Null past the last.
inline Value* dependency(Node& node, size_t index) {
  if (index < node.inputs.size()) return &node.inputs[index];
  index -= node.inputs.size();
  for (Block* block : node.blocks) {
    if (index < block->outputs.size()) return &block->outputs[index];
    index -= block->outputs.size();
  }
  return nullptr;
}

/// The node's block, now that some blocks may have been inlined.
inline Block* scope_of(Node& node) {
  while (node.scope->is_inlined) node.scope = node.scope->parent;
  return node.scope;
}

/// Calls `finish` on each node that `roots` need, after those that it needs itself. If `finish` gives a value a
/// replacement, the walk goes on into that.
void walk(Graph& graph, Values& roots, FunctionRef<void(Node&)> finish);

}  // namespace pt2onnx::inline graph
