#pragma once

#include <unordered_map>

#include "tensor/dim_expr.h"

namespace pt2onnx::inline tensor {

/// Evaluates sizes with some of their atoms replaced.
class Substitution {
 public:
  /// With `expands_remainders`, `a % b` becomes `a - a // b * b`, so that it cancels against such a quotient.
  explicit Substitution(bool expands_remainders = false) : expands_remainders_(expands_remainders) {}

  void set(const DimAtom* atom, Dim value);
  bool empty() const { return given_.empty(); }
  /// Unknown if it would divide by zero.
  Dim operator()(Dim size);

 private:
  Dim of(const DimAtom& atom, SymbolTable& table);

  bool expands_remainders_;
  std::unordered_map<const DimAtom*, Dim> given_;
  std::unordered_map<const DimExpr*, Dim> known_;
};

}  // namespace pt2onnx::inline tensor
