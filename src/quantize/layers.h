#pragma once

// The nodes whose weights are worth quantizing, and those weights as matrices.

#include <vector>

#include "graph/graph.h"

namespace pt2onnx {

struct WeightedLayer {
  enum class Kind : uint8_t { kProduct, kConvolution, kLookup };
  /// Layers with the same key share their integers.
  using Key = std::pair<const Node*, bool>;

  Kind kind;
  const Node* node;  // The Gemm, MatMul, Conv or Gather.
  const Node* last;  // That node, or the Add of a bias after it.
  Value weight;      // As it is stored, before any Cast or Transpose.
  bool is_transposed;
  Constant rows;  // [N, K]: a row for each output, or for each entry of a table.
  Value bias = {};
  bool is_tied = false;  // Whether both a product and a lookup have this key.

  Key key() const { return {&weight.node(), is_transposed}; }
  const std::string& name() const { return weight.data().name; }
  DType dtype() const { return node->output().dtype(); }
  /// The activations, or a lookup's indices. A Gemm may have yet to transpose them.
  Value input() const;
  /// The same, as `rows` multiplies them. This may build a node.
  Value operand() const;
  /// The layer's result, from that of its product. The dtype may be a wider one.
  Value with_bias(Value product) const;
};

/// In the order of the graph's schedule.
std::vector<WeightedLayer> find_weighted_layers(Graph& graph);

}  // namespace pt2onnx
