#include "tensor/dim_expr.h"

#include <algorithm>
#include <unordered_set>

namespace pt2onnx::inline tensor {
namespace {

// Bounds saturate, and an extreme stays one: it stands for infinity.
bool is_infinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

int64_t add_bounds(int64_t a, int64_t b, int64_t if_unbounded) {
  int64_t sum = 0;
  return is_infinite(a) || is_infinite(b) || __builtin_add_overflow(a, b, &sum) ? if_unbounded : sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  if (!is_infinite(a) && !is_infinite(b) && !__builtin_mul_overflow(a, b, &result)) return result;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

Range multiply(Range a, Range b) {
  const auto [low, high] = std::minmax({multiply_bounds(a.min, b.min), multiply_bounds(a.min, b.max),
                                        multiply_bounds(a.max, b.min), multiply_bounds(a.max, b.max)});
  return {low, high};
}

Range range_of(const DimExpr& expr) {
  Range total{expr.constant, expr.constant};
  for (const DimTerm& term : expr.terms) {
    Range range{term.coefficient, term.coefficient};
    for (const DimAtom* factor : term.factors) range = multiply(range, factor->range);
    total = {add_bounds(total.min, range.min, INT64_MIN), add_bounds(total.max, range.max, INT64_MAX)};
  }
  return total;
}

Range quotient_range(Range a, Dim divisor) {
  if (!divisor.is_static()) return a.min >= 0 && divisor.range().min >= 0 ? Range{0, a.max} : Range{};
  const auto divide = [&](int64_t bound) { return is_infinite(bound) ? bound : floor_div(bound, divisor).value(); };
  return {divide(a.min), divide(a.max)};
}

Range range_of(const DimAtom& atom) {
  const Range a = atom.left.range();
  const Range b = atom.right.range();
  switch (atom.kind) {
    case DimAtom::Kind::kFloorDiv:
      return quotient_range(a, atom.right);
    case DimAtom::Kind::kMod:
      return b.min >= 0 ? Range{0, add_bounds(b.max, -1, INT64_MAX)} : Range{};
    case DimAtom::Kind::kMin:
      return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case DimAtom::Kind::kMax:
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case DimAtom::Kind::kBroadcast:
      return {a.min > 0 && b.min > 0 ? std::max(a.min, b.min) : 0, std::max(a.max, b.max)};
    default:
      return atom.range;
  }
}

int depth_of(Dim dim) { return dim.is_static() ? 0 : dim.expr()->depth; }

void collect_symbols(Dim dim, std::unordered_set<const DimAtom*>& seen, std::vector<const DimAtom*>& symbols) {
  if (dim.is_static()) return;
  for (const DimTerm& term : dim.expr()->terms) {
    for (const DimAtom* atom : term.factors) {
      if (!seen.insert(atom).second) continue;
      if (atom->kind == DimAtom::Kind::kSymbol) symbols.push_back(atom);
      collect_symbols(atom->left, seen, symbols);
      collect_symbols(atom->right, seen, symbols);
    }
  }
}

}  // namespace

Dim SymbolTable::symbol(std::string name, Range range, uint64_t key) {
  while (atom_index_.contains(key)) key = mix_hash(key, 1);
  const DimAtom& atom = atoms_.emplace_back(DimAtom{.name = std::move(name), .range = range, .hash = key});
  atom_index_.emplace(key, &atom);
  return of(&atom);
}

Dim SymbolTable::intern(DimAtom atom) {
  atom.hash = mix_hash(mix_hash(static_cast<uint64_t>(atom.kind), hash_of(atom.left)), hash_of(atom.right));
  for (auto [it, end] = atom_index_.equal_range(atom.hash); it != end; ++it) {
    const DimAtom* known = it->second;
    if (known->kind == atom.kind && known->left == atom.left && known->right == atom.right) return of(known);
  }
  atom.depth = 1 + std::max(depth_of(atom.left), depth_of(atom.right));
  if (atom.depth > kDeepestDim) return Dim::unknown();
  atom.range = range_of(atom);
  const DimAtom& stored = atoms_.emplace_back(std::move(atom));
  atom_index_.emplace(stored.hash, &stored);
  return of(&stored);
}

Dim SymbolTable::intern(DimExpr expr) {
  expr.hash = mix_hash(1, static_cast<uint64_t>(expr.constant));
  expr.depth = 0;
  for (const DimTerm& term : expr.terms) {
    expr.hash = mix_hash(expr.hash, static_cast<uint64_t>(term.coefficient));
    for (const DimAtom* factor : term.factors) {
      expr.hash = mix_hash(expr.hash, factor->hash);
      expr.depth = std::max(expr.depth, factor->depth);
    }
  }
  for (auto [it, end] = expr_index_.equal_range(expr.hash); it != end; ++it) {
    if (it->second->constant == expr.constant && it->second->terms == expr.terms) return Dim(it->second);
  }
  expr.range = range_of(expr);
  expr.table = this;
  DimExpr& stored = exprs_.emplace_back(std::move(expr));
  expr_index_.emplace(stored.hash, &stored);
  return Dim(&stored);
}

void SymbolTable::assume_size(Dim dim) {
  if (dim.is_static() || dim.range().min >= 0) return;
  for (auto [it, end] = expr_index_.equal_range(dim.expr()->hash); it != end; ++it) {
    if (it->second == dim.expr()) it->second->range.min = 0;
  }
}

Dim SymbolTable::of(const DimAtom* atom) { return intern(DimExpr{.terms = {{1, {atom}}}}); }

uint64_t hash_of(Dim dim) {
  return dim.is_static() ? mix_hash(0, static_cast<uint64_t>(dim.value())) : dim.expr()->hash;
}

uint64_t mix_hash(uint64_t seed, uint64_t value) {
  uint64_t x = (seed * 0x9E3779B97F4A7C15U + 0x632BE59BD9B4E019U) ^ value;
  x = (x ^ (x >> 32U)) * 0xD6E8FEB86659FD93U;
  return x ^ (x >> 29U);
}

uint64_t mix_hash(uint64_t seed, std::string_view text) {
  for (const char letter : text) seed = (seed ^ static_cast<unsigned char>(letter)) * 0x100000001B3U;
  return mix_hash(seed, text.size());
}

const DimAtom* as_atom(Dim dim) {
  if (dim.is_static() || dim.expr()->constant != 0 || dim.expr()->terms.size() != 1) return nullptr;
  const DimTerm& term = dim.expr()->terms.front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front() : nullptr;
}

std::vector<const DimAtom*> symbols_in(const Shape& dims) {
  std::unordered_set<const DimAtom*> seen;
  std::vector<const DimAtom*> symbols;
  for (const Dim dim : dims) collect_symbols(dim, seen, symbols);
  return symbols;
}

}  // namespace pt2onnx::inline tensor
