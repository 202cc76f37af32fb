#pragma once

// The families of operators that `fold` evaluates. Each gives none for an operator that is not its own, and for
// inputs on which the operator fails or is undefined: that is left for the running model to find.

#include <optional>

#include "graph/graph.h"

namespace pt2onnx::inline graph {

/// The most elements that a rule may hold in memory, or the most products that it may compute, at once.
inline constexpr int64_t kMostEagerElements = int64_t{1} << 20;

/// A node with one output and constant inputs.
struct FoldedNode {
  const Node& node;
  DType dtype;
  Ints sizes;

  const Constant& input(size_t index) const { return *node.input(index).constant(); }
  bool has_input(size_t index) const { return static_cast<bool>(node.input(index)); }
  int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
};

using Folded = std::optional<Constant>;

Folded fold_movement(const FoldedNode& n);
Folded fold_indexing(const FoldedNode& n);
/// These two only take real dtypes.
Folded fold_elementwise(const FoldedNode& n);
Folded fold_reduction(const FoldedNode& n);

/// Integers that wrap around instead of overflowing. Floats are unchanged.
template <typename Lane>
auto wrapping(Lane x) {
  if constexpr (std::is_integral_v<Lane>) {
    return static_cast<uint64_t>(x);
  } else {
    return x;
  }
}

}  // namespace pt2onnx::inline graph
