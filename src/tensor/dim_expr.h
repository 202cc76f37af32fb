#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "tensor/dim.h"

namespace pt2onnx::inline tensor {

class SymbolTable;

/// Past these an expression is given up as `Dim::unknown()`, which bounds all work and recursion on one.
inline constexpr int kDeepestDim = 64;
inline constexpr size_t kMostDimFactors = 256;

/// A factor that a polynomial cannot take apart.
struct DimAtom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMod, kMin, kMax, kBroadcast };

  Kind kind = Kind::kSymbol;
  Dim left = {};
  Dim right = {};
  std::string name = {};  // A symbol's axis name; empty for one that the builder made up.
  Range range = {};
  uint64_t hash = 0;  // Of the structure. It also orders atoms, so that no order depends on addresses.
  int depth = 0;
};

struct DimTerm {
  int64_t coefficient = 1;
  std::vector<const DimAtom*> factors;  // Sorted.

  bool operator==(const DimTerm&) const = default;
};

/// A polynomial over atoms, stored once in its table.
struct DimExpr {
  int64_t constant = 0;
  std::vector<DimTerm> terms;  // Sorted, and never empty.
  Range range = {};
  uint64_t hash = 0;
  int depth = 0;
  SymbolTable* table = nullptr;
};

/// Owns the symbols and expressions of one graph.
class SymbolTable {
 public:
  /// A new symbol, distinct from all others. `key` orders it among them.
  Dim symbol(std::string name, Range range, uint64_t key);
  Dim intern(DimAtom atom);
  Dim intern(DimExpr expr);
  Dim of(const DimAtom* atom);
  /// Records that the expression is never negative, because a tensor that always exists has it as a size.
  void assume_size(Dim dim);

 private:
  std::deque<DimAtom> atoms_;
  std::deque<DimExpr> exprs_;
  std::unordered_multimap<uint64_t, const DimAtom*> atom_index_;
  std::unordered_multimap<uint64_t, DimExpr*> expr_index_;
};

uint64_t hash_of(Dim dim);
uint64_t mix_hash(uint64_t seed, uint64_t value);
uint64_t mix_hash(uint64_t seed, std::string_view text);
/// The atom, if `dim` is exactly one.
const DimAtom* as_atom(Dim dim);
/// The symbols that `dims` mention, each once, in the order of their first mention.
std::vector<const DimAtom*> symbols_in(const Shape& dims);

}  // namespace pt2onnx::inline tensor
