#include "graph/checks/condition.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "graph/graph.h"
#include "tensor/substitution.h"

namespace pt2onnx::inline graph {
namespace {

using Form = Condition::Kind;

/// Deeper logic stays one opaque value, which bounds the recursion and the size of a condition.
constexpr int kDeepestLogic = 8;

bool is_compound(const Condition& condition) { return condition.kind <= Form::kAny; }
bool is_on_size(const Condition& condition) { return !is_compound(condition) && condition.kind < Form::kTrue; }

Condition combined(Form kind, const Condition& a, const Condition& b) {
  const bool settles = kind == Form::kAny;
  if (a.is(settles) || b.is(!settles) || a == b) return a;
  if (b.is(settles) || a.is(!settles)) return b;
  Condition result{kind};
  for (const Condition* part : {&a, &b}) {
    const std::vector<Condition> parts = part->kind == kind ? part->parts : std::vector{*part};
    result.parts.insert(result.parts.end(), parts.begin(), parts.end());
  }
  return result;
}

int64_t shared_factor(Dim size) {
  int64_t factor = 0;
  for (const DimTerm& term : size.expr()->terms) {
    factor = term.coefficient == INT64_MIN ? 1 : std::gcd(factor, term.coefficient);
  }
  return factor;
}

Condition on_size(Form kind, Dim size) {
  if (size.is_unknown()) refuse("the arithmetic on a dynamic size is too long or too large to follow");
  if (kind == Form::kNotZero) return !on_size(Form::kZero, size);
  if (kind == Form::kNotNegative) {
    if (known_le(0, size) || known_lt(size, 0)) return Condition::of(known_le(0, size));
    if (known_le(size, 0)) return on_size(Form::kZero, size);
    return {kind, floor_div(size, shared_factor(size))};
  }
  if (size == 0 || known_ne(size, 0)) return Condition::of(size == 0);
  const int64_t factor = shared_factor(size);
  if (size.expr()->constant % factor != 0) return Condition::of(false);
  return {kind, floor_div(size, size.expr()->terms.front().coefficient < 0 ? -factor : factor)};
}

std::optional<Dim> size_in(Value value) {
  if (!is_integer(value.dtype())) return std::nullopt;
  if (const Shape* contents = value.contents()) return contents->front();
  return value.constant() != nullptr ? std::optional<Dim>(value.constant()->ints().front()) : std::nullopt;
}

std::optional<Condition> comparison_in(const Node& node) {
  const std::optional<Dim> a = size_in(node.input(0));
  const std::optional<Dim> b = node.op == Op::kCast ? 0 : size_in(node.input(1));
  // A difference from a number near the ends of int64 would wrap around.
  const auto is_moderate = [](Dim d) { return !d.is_static() || (d.value() < 1LL << 62 && d.value() > -(1LL << 62)); };
  if (!a || !b || !is_moderate(*a) || !is_moderate(*b) || (*a - *b - 1).is_unknown()) return std::nullopt;
  if (node.op == Op::kEqual) return Condition::equal(*a, *b);
  if (node.op == Op::kCast) return !Condition::equal(*a, *b);
  if (node.op == Op::kLess) return !Condition::at_least(*a, *b);
  if (node.op == Op::kGreater) return !Condition::at_least(*b, *a);
  return node.op == Op::kLessOrEqual ? Condition::at_least(*b, *a) : Condition::at_least(*a, *b);
}

Condition condition_in(Value truth, int depth) {
  if (const std::optional<double> known = truth.known_number()) return Condition::of(*known != 0);
  const Node& node = truth.node();
  const auto part = [&](size_t index) { return condition_in(node.input(index), depth + 1); };
  std::optional<Condition> found;
  switch (depth < kDeepestLogic && truth.numel() == 1 ? node.op : Op::kInput) {
    case Op::kNot:
      return !part(0);
    case Op::kAnd:
      return part(0) && part(1);
    case Op::kOr:
      return part(0) || part(1);
    case Op::kReshape:
    case Op::kSqueeze:
    case Op::kUnsqueeze:
      if (node.input(0).numel() == 1) return part(0);
      break;
    case Op::kCast:
    case Op::kEqual:
    case Op::kGreater:
    case Op::kGreaterOrEqual:
    case Op::kLess:
    case Op::kLessOrEqual:
      found = comparison_in(node);
      break;
    default:
      break;
  }
  return found.value_or(Condition{.kind = Form::kTrue, .value = truth});
}

bool implies(const Condition& fact, const Condition& claim) {
  if (fact == claim) return true;
  if (!is_on_size(fact) || !is_on_size(claim) || claim.kind == Form::kZero) return false;
  const auto follows_from_bound = [&](Dim bound) {
    if (claim.kind == Form::kNotNegative) return known_le(bound, claim.size);
    return known_lt(bound, claim.size) || known_lt(bound, -claim.size);
  };
  if (fact.kind == Form::kNotNegative) return follows_from_bound(fact.size);
  if (fact.kind == Form::kZero) return follows_from_bound(fact.size) || follows_from_bound(-fact.size);
  return known_le(0, fact.size) && follows_from_bound(fact.size - 1);
}

/// Solves `size == 0` for the last atom that stands alone in it, so that later inputs are put in terms of earlier ones.
void solve(Dim size, Substitution& equalities) {
  if (size.is_static() || size.is_unknown()) return;
  const std::vector<DimTerm>& terms = size.expr()->terms;
  const auto alone = std::find_if(terms.rbegin(), terms.rend(), [](const DimTerm& term) {
    return term.factors.size() == 1 && (term.coefficient == 1 || term.coefficient == -1);
  });
  if (alone == terms.rend()) return;
  equalities.set(alone->factors.front(), size.expr()->table->of(alone->factors.front()) - size * alone->coefficient);
}

Condition reduced(const Condition& condition, const std::vector<const Condition*>& facts, Substitution& equalities) {
  const Condition opposite = !condition;
  for (const Condition* fact : facts) {
    if (implies(*fact, condition)) return Condition::of(true);
    if (implies(*fact, opposite)) return Condition::of(false);
  }
  if (is_compound(condition)) {
    Condition result{condition.kind};
    for (const Condition& part : condition.parts) {
      result = combined(condition.kind, result, reduced(part, facts, equalities));
    }
    return result;
  }
  if (!is_on_size(condition)) return condition;
  const Dim simpler = equalities(equalities(condition.size));
  for (const Dim size : {simpler, Substitution(true)(simpler)}) {
    Condition other = size.is_unknown() ? condition : on_size(condition.kind, size);
    if (is_compound(other)) return other;
  }
  return condition;
}

bool is_named(Dim size) {
  const std::vector<const DimAtom*> symbols = symbols_in({size});
  return std::none_of(symbols.begin(), symbols.end(), [](const DimAtom* symbol) { return symbol->name.empty(); });
}

std::string comparison_text(const Condition& condition) {
  Dim left = 0;
  for (const DimTerm& term : condition.size.expr()->terms) {
    Dim part = std::max<int64_t>(term.coefficient, 0);
    for (const DimAtom* factor : term.factors) part = part * condition.size.expr()->table->of(factor);
    left = left + part;
  }
  const Dim right = left - condition.size;
  if (condition.kind != Form::kNotNegative) {
    return fmt::format("{} {} {}", left, condition.kind == Form::kZero ? "==" : "!=", right);
  }
  if (left == 0)
    return fmt::format("{} <= {}", right + condition.size.expr()->constant, condition.size.expr()->constant);
  return fmt::format("{} >= {}", left, right);
}

}  // namespace

Condition Condition::of(Value truth) { return condition_in(truth, 0); }
Condition Condition::equal(Dim a, Dim b) { return on_size(Form::kZero, a - b); }
Condition Condition::at_least(Dim a, Dim b) { return on_size(Form::kNotNegative, a - b); }

Condition operator!(const Condition& condition) {
  switch (condition.kind) {
    case Form::kZero:
      return {Form::kNotZero, condition.size};
    case Form::kNotZero:
      return {Form::kZero, condition.size};
    case Form::kNotNegative:
      return on_size(Form::kNotNegative, -condition.size - 1);
    case Form::kTrue:
    case Form::kFalse:
      return {.kind = condition.kind == Form::kTrue ? Form::kFalse : Form::kTrue, .value = condition.value};
    default: {
      const Form kind = condition.kind == Form::kAll ? Form::kAny : Form::kAll;
      Condition result{kind};
      for (const Condition& part : condition.parts) result = combined(kind, result, !part);
      return result;
    }
  }
}

Condition operator&&(const Condition& a, const Condition& b) { return combined(Form::kAll, a, b); }
Condition operator||(const Condition& a, const Condition& b) { return combined(Form::kAny, a, b); }

Condition given(const Condition& condition, const std::vector<const Condition*>& facts) {
  Substitution equalities;
  for (const Condition* fact : facts) {
    if (fact->kind == Form::kZero) solve(equalities(fact->size), equalities);
  }
  return reduced(condition, facts, equalities);
}

bool is_on_inputs(const Condition& condition) {
  if (is_compound(condition)) return std::all_of(condition.parts.begin(), condition.parts.end(), is_on_inputs);
  return is_on_size(condition) && is_named(condition.size);
}

std::string pinned_axis(const Condition& condition) {
  if (condition.kind != Form::kZero) return "";
  const std::vector<DimTerm>& terms = condition.size.expr()->terms;
  return terms.size() == 1 && terms.front().factors.size() == 1 ? terms.front().factors.front()->name : "";
}

std::string to_string(const Condition& condition) {
  if (!is_compound(condition)) {
    if (is_on_inputs(condition)) return comparison_text(condition);
    if (!is_on_size(condition)) return "a condition on computed values comes out as it did at export";
    return comparison_text(condition) + ", where ? is a computed size or value";
  }
  if (condition.parts.empty()) return condition.is(true) ? "true" : "this path is not taken";
  std::vector<std::string> parts;
  for (const Condition& part : condition.parts) {
    parts.push_back(is_compound(part) ? "(" + to_string(part) + ")" : to_string(part));
  }
  return fmt::format("{}", fmt::join(parts, condition.kind == Form::kAll ? " and " : " or "));
}

}  // namespace pt2onnx::inline graph
