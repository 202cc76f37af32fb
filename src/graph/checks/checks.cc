#include "graph/checks/checks.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

using ConditionKind = Condition::Kind;

/// Only the latest facts are consulted, so that the work does not grow with the square of their number.
constexpr size_t kMostFacts = 64;

Assumptions& assumptions_of(Block* block) {
  if (!block->assumptions) block->assumptions = std::make_shared<Assumptions>();
  return *block->assumptions;
}

// The code that a check protects can teach the builder the very fact that is checked: `zeros(n - 5)` says n >= 5.
Value hidden_size(Dim size) { return Builder::current().emit(Op::kHidden, {sizes({size})}).front(); }

Value as_value(const Condition& condition) {
  if (condition.kind == ConditionKind::kTrue) return reshape(condition.value, {1});
  if (condition.kind == ConditionKind::kFalse) return ~reshape(condition.value, {1});
  if (condition.kind <= ConditionKind::kAny) {
    Value result = condition.parts.empty() ? ones({1}, DType::kBool) : Value();
    for (const Condition& part : condition.parts) {
      const Value next = as_value(part);
      result = !result ? next : condition.kind == ConditionKind::kAll ? result & next : result | next;
    }
    return condition.is(false) ? ~result : result;
  }
  const bool is_flipped = condition.size.expr()->terms.front().coefficient < 0;
  const Dim size = is_flipped ? -condition.size : condition.size;
  const Dim offset = size.expr()->constant;
  const Value left = hidden_size(size - offset);
  if (condition.kind == ConditionKind::kZero) return equal(left, -offset);
  if (condition.kind == ConditionKind::kNotZero) return not_equal(left, -offset);
  return is_flipped ? left < 1 - offset : left > -offset - 1;
}

Value chained(Value token, const Check& check) {
  const LocationScope scope(check.location);
  const Value is_broken = cast(as_value(!check.condition), DType::kInt64);
  const Attribute text = Attribute::of("condition", to_string(check.condition));
  return Builder::current().emit(Op::kCheck, {token, is_broken}, {text}).front();
}

/// Takes out the checks on inputs that others of them imply, such as `n >= 2` before `n >= 5`.
void drop_implied(std::vector<Check>& checks) {
  if (checks.size() > kMostFacts) return;
  for (size_t i = 0; i < checks.size(); ++i) {
    std::vector<const Condition*> later;
    for (size_t j = i + 1; j < checks.size(); ++j) {
      if (is_on_inputs(checks[j].condition)) later.push_back(&checks[j].condition);
    }
    if (is_on_inputs(checks[i].condition) && given(checks[i].condition, later).is(true)) {
      checks[i].condition = Condition::of(true);
    }
  }
}

}  // namespace

void add_fact(const Condition& condition) {
  if (condition.kind != ConditionKind::kAll)
    return assumptions_of(Builder::current().block()).facts.push_back(condition);
  for (const Condition& part : condition.parts) add_fact(part);
}

Condition here(const Condition& condition) {
  std::vector<const Condition*> facts;
  for (const Block* block = Builder::current().block(); block != nullptr; block = block->parent) {
    if (!block->assumptions) continue;
    const std::vector<Condition>& own = block->assumptions->facts;
    for (auto fact = own.rbegin(); fact != own.rend() && facts.size() < kMostFacts; ++fact) facts.push_back(&*fact);
  }
  std::reverse(facts.begin(), facts.end());
  return given(condition, facts);
}

void check(const Condition& condition) {
  if (condition.kind == ConditionKind::kAll) {
    for (const Condition& part : condition.parts) check(part);
    return;
  }
  const Condition rest = here(condition);
  if (rest.is(true)) return;
  const Builder& builder = Builder::current();
  assumptions_of(builder.block()).checks.push_back({rest, *builder.location(), builder.block()->parent != nullptr});
  add_fact(rest);
}

const Check* first_check(const Block& block) {
  if (!block.assumptions) return nullptr;
  const Assumptions& own = *block.assumptions;
  if (!own.checks.empty()) return &own.checks.front();
  return own.inner_checks.empty() ? nullptr : &own.inner_checks.front();
}

Value empty_token() { return ints({0}); }

void add_inner_token(Value token) {
  Assumptions& own = assumptions_of(Builder::current().block());
  own.inner_tokens.push_back(token);
  own.inner_places.push_back(own.checks.size());
}

Value close_checks(Block* block) {
  if (first_check(*block) == nullptr) return {};
  Assumptions& own = *block->assumptions;
  drop_implied(own.checks);
  std::vector<Check>& listed = (block->parent != nullptr ? assumptions_of(block->parent) : own).inner_checks;
  if (block->parent != nullptr) listed.insert(listed.end(), own.inner_checks.begin(), own.inner_checks.end());
  const auto is_needed = [](const Check& check) { return !check.condition.is(true); };
  std::copy_if(own.checks.begin(), own.checks.end(), std::back_inserter(listed), is_needed);
  if (!Builder::current().options().checks) return {};

  const BlockScope scope(block);
  Value token = empty_token();
  // Those on inputs go first, since they cost nothing. The others keep their order, as each may protect the next.
  for (const Check& check : own.checks) {
    if (is_needed(check) && is_on_inputs(check.condition)) token = chained(token, check);
  }
  size_t inner = 0;
  for (size_t i = 0; i <= own.checks.size(); ++i) {
    for (; inner < own.inner_tokens.size() && own.inner_places[inner] == i; ++inner) {
      token = Builder::current().emit(Op::kCheck, {token, own.inner_tokens[inner]}).front();
    }
    if (i < own.checks.size() && !is_on_inputs(own.checks[i].condition)) token = chained(token, own.checks[i]);
  }
  return token;
}

std::vector<Check> finish_checks() {
  Graph& graph = Builder::current().graph();
  Block& main = graph.main();
  if (const Value token = close_checks(&main)) {
    main.outputs.insert(main.outputs.begin(), token);
    graph.output_names.insert(graph.output_names.begin(), "");
  }
  if (!main.assumptions) return {};
  std::vector<Check> all = std::move(main.assumptions->inner_checks);
  std::stable_partition(all.begin(), all.end(), [](const Check& check) { return !check.is_conditional; });
  // Later passes build nodes that may run before any check has.
  main.assumptions.reset();
  return all;
}

}  // namespace pt2onnx::inline graph
