#pragma once

// A pattern states an identity, matches with early returns, and builds only once it is sure. Each makes the graph
// cheaper or moves it towards a normal form, so applying them ends.

#include <array>
#include <initializer_list>
#include <vector>

#include "graph/graph.h"
#include "target/capabilities.h"

namespace pt2onnx::optimize {

/// What takes the place of the node's first output, or an absent value if the pattern does not match.
using Pattern = Value (*)(Node&);

class Patterns {
 public:
  /// The patterns of one operator are tried in the order in which they were added.
  void add(Op op, Pattern pattern);
  void add(std::initializer_list<Op> ops, Pattern pattern);
  void add_where(bool (*applies_to)(Op), Pattern pattern);
  /// Rewrites the current graph until no pattern matches.
  void apply() const;

 private:
  std::array<std::vector<Pattern>, kOpCount> by_op_;
};

// These add nothing that some opset lacks, and compute no sizes, so they also serve after the legaliser.
void add_identities(Patterns& patterns);
void add_chains(Patterns& patterns);
void add_repeating_gathers(Patterns& patterns);
void add_reshapes(Patterns& patterns);
void add_permutations(Patterns& patterns);
void add_layer_folding(Patterns& patterns);

void add_arithmetic(Patterns& patterns);
void add_broadcasts(Patterns& patterns);
void add_conditions(Patterns& patterns);
void add_gathers(Patterns& patterns);
void add_slices(Patterns& patterns);
void add_matrix_products(Patterns& patterns);
void add_padding(Patterns& patterns);
void add_preprocessing(Patterns& patterns);

// These recognise what was written out by hand, if the target has an operator for it.
void add_activations(Patterns& patterns, const Capabilities& target);
void add_normalizations(Patterns& patterns, const Capabilities& target);
void add_attention(Patterns& patterns, const Capabilities& target);

}  // namespace pt2onnx::optimize
