#pragma once

#include <unordered_map>
#include <vector>

#include "graph/builder.h"

namespace pt2onnx::inline graph {

/// Computes symbolic sizes with ONNX nodes: from the shape of a tensor that has them, or else by arithmetic.
class SizeEmitter {
 public:
  explicit SizeEmitter(Builder& builder) : builder_(builder) {}

  /// Forgets all tensors but the graph's inputs, at the start of a rewrite.
  void restart();
  /// Offers a tensor that is certain to be computed, and depends on nothing still to be rewritten.
  void note(Value tensor);
  Value emit(const Shape& contents, const Ints& shape);

 private:
  /// Consecutive axes of one tensor.
  struct Run {
    Value tensor = {};
    int64_t axis = 0;
    int64_t length = 0;
  };

  Run longest_run(const Shape& contents, int64_t first) const;
  Value vector_of(const Shape& contents);
  /// These give one element, of rank 0 or 1.
  Value compute(Dim dim, int64_t rank);
  Value compute_polynomial(const DimExpr& expr, int64_t rank);
  Value compute_atom(const DimAtom& atom, int64_t rank);
  Value read_symbol(const DimAtom& symbol, int64_t rank);

  Builder& builder_;
  std::unordered_map<const DimExpr*, std::vector<Run>> holders_;
  std::unordered_map<const DimExpr*, Value> computed_;  // Within one `emit`.
};

}  // namespace pt2onnx::inline graph
