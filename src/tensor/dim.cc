#include "tensor/dim.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "tensor/dim_expr.h"

namespace pt2onnx::inline tensor {
namespace {

using Kind = DimAtom::Kind;

const DimExpr kUnknown{.terms = {}, .range = {.min = 0}};

bool atom_before(const DimAtom* a, const DimAtom* b) { return a->hash < b->hash; }

// Graded order, so that the first term of a product is the product of the first terms.
bool term_before(const DimTerm& a, const DimTerm& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                                      atom_before);
}

SymbolTable& table_of(Dim a, Dim b) { return *(a.is_static() ? b : a).expr()->table; }

/// All terms, with the constant as one that has no factors.
std::vector<DimTerm> terms_of(Dim dim) {
  if (dim.is_static()) return {{dim.value(), {}}};
  std::vector<DimTerm> terms = dim.expr()->terms;
  if (dim.expr()->constant != 0) terms.push_back({dim.expr()->constant, {}});
  return terms;
}

Dim sum_of(std::vector<DimTerm> terms, SymbolTable& table) {
  std::sort(terms.begin(), terms.end(), term_before);
  DimExpr expr;
  size_t factors = 0;
  for (DimTerm& term : terms) {
    if (!term.factors.empty() && (expr.terms.empty() || expr.terms.back().factors != term.factors)) {
      factors += term.factors.size();
      expr.terms.push_back(std::move(term));
      continue;
    }
    int64_t& total = term.factors.empty() ? expr.constant : expr.terms.back().coefficient;
    if (__builtin_add_overflow(total, term.coefficient, &total)) return Dim::unknown();
  }
  std::erase_if(expr.terms, [](const DimTerm& term) { return term.coefficient == 0; });
  if (factors > kMostDimFactors) return Dim::unknown();
  return expr.terms.empty() ? Dim(expr.constant) : table.intern(std::move(expr));
}

Dim atom(Kind kind, Dim a, Dim b) { return table_of(a, b).intern(DimAtom{.kind = kind, .left = a, .right = b}); }

Dim symmetric_atom(Kind kind, Dim a, Dim b) {
  const bool in_order = a.is_static() == b.is_static() ? hash_of(a) < hash_of(b) : b.is_static();
  return in_order ? atom(kind, a, b) : atom(kind, b, a);
}

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == -1) return (-Dim(a)).value();
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// `a / b`, if the polynomials divide without a remainder.
std::optional<Dim> exact_quotient(Dim a, Dim b) {
  const DimTerm& lead = b.expr()->terms.front();
  if (lead.coefficient == INT64_MIN) return std::nullopt;
  Dim quotient = 0;
  for (size_t step = 0; a != 0; ++step) {
    if (a.is_static() || a.is_unknown() || step > kMostDimFactors) return std::nullopt;
    const DimTerm& top = a.expr()->terms.front();
    DimTerm part{floor_quotient(top.coefficient, lead.coefficient), {}};
    std::set_difference(top.factors.begin(), top.factors.end(), lead.factors.begin(), lead.factors.end(),
                        std::back_inserter(part.factors), atom_before);
    if (part.factors.size() + lead.factors.size() != top.factors.size()) return std::nullopt;
    if (top.coefficient % std::abs(lead.coefficient) != 0) return std::nullopt;
    const Dim term = sum_of({part}, *b.expr()->table);
    quotient = quotient + term;
    a = a - term * b;
  }
  return quotient;
}

/// The greatest common divisor of `seed`, which is positive or 0, and the coefficients.
int64_t common_factor(const std::vector<DimTerm>& terms, int64_t seed) {
  for (const DimTerm& term : terms) seed = term.coefficient == INT64_MIN ? 1 : std::gcd(seed, term.coefficient);
  return seed;
}

Dim divide_terms(Dim a, int64_t divisor) {
  std::vector<DimTerm> terms = terms_of(a);
  for (DimTerm& term : terms) term.coefficient = floor_quotient(term.coefficient, divisor);
  return sum_of(std::move(terms), *a.expr()->table);
}

/// `a = quotient * divisor + rest`, where `rest` has no multiple of the positive divisor left in it.
struct Division {
  Dim quotient;
  Dim rest;
};

Division take_multiples(Dim a, int64_t divisor) {
  std::vector<DimTerm> whole;
  for (const DimTerm& term : terms_of(a)) {
    if (term.factors.empty() || term.coefficient % divisor == 0) {
      whole.push_back({floor_quotient(term.coefficient, divisor), term.factors});
    }
  }
  const Dim quotient = sum_of(std::move(whole), *a.expr()->table);
  return {quotient, a - quotient * divisor};
}

Dim floor_div_by_positive(Dim a, int64_t divisor) {
  const auto [quotient, rest] = take_multiples(a, divisor);
  if (rest.is_unknown()) return rest;
  if (rest.range().min >= 0 && rest.range().max < divisor) return quotient;
  if (const int64_t common = common_factor(rest.expr()->terms, divisor); common > 1) {
    return quotient + floor_div(divide_terms(rest, common), divisor / common);
  }
  // Nested divisions collapse, which keeps the sizes in a deep convolutional network flat.
  const int64_t offset = rest.expr()->constant;
  const DimAtom* inner = as_atom(rest - offset);
  if (inner != nullptr && inner->kind == Kind::kFloorDiv && inner->right.is_static() &&
      std::max(inner->right.value(), divisor) < INT32_MAX) {
    return quotient + floor_div(inner->left + inner->right * offset, inner->right * divisor);
  }
  return quotient + atom(Kind::kFloorDiv, rest, divisor);
}

bool known_nonnegative(Dim d, int budget);

/// Whether `rest + coefficient * atom` is never negative, going by what the atom stands for.
bool follows_from_atom(Dim rest, int64_t coefficient, const DimAtom& atom, int budget) {
  const auto holds_for = [&](Dim part) { return known_nonnegative(rest + part * coefficient, budget); };
  switch (atom.kind) {
    case Kind::kMin:
    case Kind::kMax:
      if ((atom.kind == Kind::kMax) == (coefficient > 0)) return holds_for(atom.left) || holds_for(atom.right);
      [[fallthrough]];
    case Kind::kBroadcast:
      return holds_for(atom.left) && holds_for(atom.right);
    case Kind::kMod:
      return coefficient < 0 && atom.right.range().min >= 0 && holds_for(atom.right - 1);
    case Kind::kFloorDiv: {
      if (!atom.right.is_static()) return false;
      int64_t scaled = 0;  // Known numbers would wrap around, and a slice's open end is as large as they get.
      if (rest.is_static() && __builtin_mul_overflow(rest.value(), atom.right.value(), &scaled)) return false;
      const Dim slack = atom.right - 1;
      const Dim worst = coefficient > 0 ? atom.left - slack : atom.left;
      return known_nonnegative(rest * atom.right + worst * coefficient + slack, budget);
    }
    default:
      return false;
  }
}

bool known_nonnegative(Dim d, int budget) {
  if (d.is_unknown()) return false;
  if (d.range().min >= 0) return true;
  if (d.range().max < 0 || budget == 0) return false;
  // The proof multiplies the constant, and arithmetic on known numbers wraps around.
  if (d.expr()->constant < INT32_MIN || d.expr()->constant > INT32_MAX) return false;
  // The outermost atom goes first, so that what it contains can cancel.
  const DimTerm* outermost = nullptr;
  for (const DimTerm& term : d.expr()->terms) {
    const int depth = outermost == nullptr ? 0 : outermost->factors.front()->depth;
    if (term.factors.size() == 1 && term.factors.front()->depth > depth) outermost = &term;
  }
  if (outermost == nullptr) return false;
  const Dim rest = d - sum_of({*outermost}, *d.expr()->table);
  return follows_from_atom(rest, outermost->coefficient, *outermost->factors.front(), budget - 1);
}

bool absorbs(Dim whole, Dim part) {
  const DimAtom* a = as_atom(whole);
  return whole == part ||
         (a != nullptr && a->kind == Kind::kBroadcast && (absorbs(a->left, part) || absorbs(a->right, part)));
}

}  // namespace

Dim Dim::unknown() { return Dim(&kUnknown); }

bool Dim::is_unknown() const { return expr_ == &kUnknown; }

int64_t Dim::value() const {
  if (is_static()) return number_;
  throw Error(kUnsupportedUse, "a size or integer must be known at export time here, but it is `{}`", *this)
      .help("give the input axis that it depends on a fixed size, or compute it from constants");
}

Range Dim::range() const { return is_static() ? Range{number_, number_} : expr_->range; }

// Known numbers wrap around, as int64 tensors do.

Dim operator+(Dim a, Dim b) {
  if (a.is_static() && b.is_static()) return static_cast<uint64_t>(a.value()) + static_cast<uint64_t>(b.value());
  if (a.is_unknown() || b == 0) return a;
  if (b.is_unknown() || a == 0) return b;
  std::vector<DimTerm> terms = terms_of(a);
  for (DimTerm& term : terms_of(b)) terms.push_back(std::move(term));
  return sum_of(std::move(terms), table_of(a, b));
}

Dim operator*(Dim a, Dim b) {
  if (a.is_static() && b.is_static()) return static_cast<uint64_t>(a.value()) * static_cast<uint64_t>(b.value());
  if (a == 0 || b == 0) return 0;
  if (a.is_unknown() || b == 1) return a;
  if (b.is_unknown() || a == 1) return b;
  const std::vector<DimTerm> right = terms_of(b);
  std::vector<DimTerm> terms;
  for (const DimTerm& x : terms_of(a)) {
    for (const DimTerm& y : right) {
      DimTerm& term = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) return Dim::unknown();
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors), atom_before);
    }
  }
  return sum_of(std::move(terms), table_of(a, b));
}

Dim operator-(Dim a) { return a * -1; }

Dim operator-(Dim a, Dim b) { return a == b && !a.is_unknown() ? 0 : a + -b; }

Dim floor_div(Dim a, Dim b) {
  require(b != 0, "an integer is divided by zero");
  if (a.is_static() && b.is_static()) return floor_quotient(a.value(), b.value());
  if (a.is_unknown() || b.is_unknown() || b == INT64_MIN) return Dim::unknown();
  if (b.is_static()) return b.value() < 0 ? floor_div(-a, -b) : floor_div_by_positive(a, b.value());
  const int64_t content = common_factor(terms_of(b), 0);
  if (const auto quotient = exact_quotient(a, divide_terms(b, content))) return floor_div(*quotient, content);
  return known_le(0, a) && known_lt(a, b) ? 0 : atom(Kind::kFloorDiv, a, b);
}

Dim mod(Dim a, Dim b) {
  require(b != 0, "an integer is divided by zero");
  if (a.is_static() && b.is_static()) return a - floor_div(a, b) * b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (!b.is_static() && exact_quotient(a, b)) return 0;
  if (b.is_static() && b.value() > 0) a = take_multiples(a, b.value()).rest;
  return a.is_unknown() || (known_le(0, a) && known_lt(a, b)) ? a : atom(Kind::kMod, a, b);
}

Dim ceil_div(Dim a, Dim b) {
  const bool may_overflow = a.is_static() && b.is_static();
  return b.range().min >= 0 && !may_overflow ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Dim min(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (known_le(a, b)) return a;
  return known_le(b, a) ? b : symmetric_atom(Kind::kMin, a, b);
}

Dim max(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (known_le(b, a)) return a;
  return known_le(a, b) ? b : symmetric_atom(Kind::kMax, a, b);
}

Dim clamp(Dim a, Dim low, Dim high) { return min(max(a, low), high); }

Dim broadcast(Dim a, Dim b) {
  if (b == 1) return a;
  if (a == 1) return b;
  if (a.is_static() && b.is_static()) require(a == b, "sizes {} and {} do not broadcast", a, b);
  if (a.is_static() || b.is_static()) return a.is_static() ? a : b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (absorbs(a, b) || known_ne(a, 1)) return a;
  return absorbs(b, a) || known_ne(b, 1) ? b : symmetric_atom(Kind::kBroadcast, a, b);
}

bool known_le(Dim a, Dim b) {
  constexpr int kProofDepth = 5;
  if (a.is_unknown() || b.is_unknown()) return false;
  if (a.range().max <= b.range().min) return true;
  return !(a.is_static() && b.is_static()) && known_nonnegative(b - a, kProofDepth);
}

bool known_lt(Dim a, Dim b) { return a != INT64_MAX && known_le(a + 1, b); }

bool known_ne(Dim a, Dim b) { return known_lt(a, b) || known_lt(b, a); }

}  // namespace pt2onnx::inline tensor
