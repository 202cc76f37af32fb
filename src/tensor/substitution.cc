#include "tensor/substitution.h"

namespace pt2onnx::inline tensor {

void Substitution::set(const DimAtom* atom, Dim value) {
  given_[atom] = value;
  known_.clear();
}

Dim Substitution::operator()(Dim size) {
  if (size.is_static() || size.is_unknown()) return size;
  if (const auto found = known_.find(size.expr()); found != known_.end()) return found->second;
  Dim total = size.expr()->constant;
  for (const DimTerm& term : size.expr()->terms) {
    Dim part = term.coefficient;
    for (const DimAtom* factor : term.factors) part = part * of(*factor, *size.expr()->table);
    total = total + part;
  }
  return known_[size.expr()] = total;
}

Dim Substitution::of(const DimAtom& atom, SymbolTable& table) {
  using Kind = DimAtom::Kind;
  if (const auto found = given_.find(&atom); found != given_.end()) return found->second;
  if (atom.kind == Kind::kSymbol) return table.of(&atom);
  const Dim a = (*this)(atom.left);
  const Dim b = (*this)(atom.right);
  switch (atom.kind) {
    case Kind::kFloorDiv:
      return b == 0 ? Dim::unknown() : floor_div(a, b);
    case Kind::kMod:
      if (b == 0) return Dim::unknown();
      return expands_remainders_ ? a - floor_div(a, b) * b : mod(a, b);
    case Kind::kMin:
      return min(a, b);
    case Kind::kMax:
      return max(a, b);
    default:
      return a != 1 && b != 1 && known_ne(a, b) ? Dim::unknown() : broadcast(a, b);
  }
}

}  // namespace pt2onnx::inline tensor
