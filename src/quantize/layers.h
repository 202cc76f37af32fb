#pragma once

// The nodes whose weights are worth quantizing, and those weights as matrices.

#include <vector>

#include "graph/graph.h"

namespace pt2onnx::quantize {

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
  Value row_scales = {};   // If the weight is int8, what its product is multiplied by. `last` is then that Mul.
  bool is_tied = false;    // Whether both a product and a lookup have this key.
  bool is_shared = false;  // Whether any other layer has it.

  Key key() const { return {&weight.node(), is_transposed}; }
  const std::string& name() const { return weight.data().name; }
  DType dtype() const { return node->output().dtype(); }
  /// The activations, or a lookup's indices. A Gemm may have yet to transpose them.
  Value input() const;
  /// A tensor like the input, as `rows` multiplies it. This may build a node.
  Value upright(Value x) const;
  /// The axes of the channels.
  int64_t input_axis() const;
  int64_t result_axis() const { return kind == Kind::kConvolution ? 1 : node->output().rank() - 1; }
  /// Whether what is added, if anything, is a known number for each output.
  bool has_plain_bias() const;
  /// The layer's result, from that of its product. The dtype may be a wider one.
  Value with_bias(Value product) const;
};

/// In the order of the graph's schedule.
std::vector<WeightedLayer> find_weighted_layers(Graph& graph);
/// Products and lookups whose weights are `given_integers`, or int8 that is merely cast. Their `rows` are those
/// integers.
std::vector<WeightedLayer> find_layers_with_given_integers(Graph& graph);

/// The DequantizeLinear of a matrix that torchao has quantized. Each of its rows is a block of a row of the matrix.
const Node* given_integers(Value matrix);

}  // namespace pt2onnx::quantize
