#include <algorithm>
#include <unordered_set>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "interpret/control/checkpoint.h"
#include "interpret/control/flow.h"
#include "interpret/control/pattern.h"

namespace pt2onnx::interpret {

/// What one side of a branch did, after it was undone.
struct ControlFlow::Side {
  Block* block = nullptr;
  std::vector<std::pair<Cell*, Item>> changes = {};
  Item result = {};
  bool raises = false;

  /// The cells as this side left them, and then its result.
  std::vector<Pattern> snapshots(const std::vector<Cell*>& cells, const Outside& outside) const {
    const Trial trial;
    const BlockScope scope(block);
    for (const auto& [cell, item] : changes) heap().assign(*cell, item);
    std::vector<Pattern> patterns;
    for (const Cell* cell : cells) patterns.push_back(snapshot(cell->item, outside));
    patterns.push_back(snapshot(result, outside));
    return patterns;
  }
};

namespace {

Values flattened(Block* block, const std::vector<Pattern>& general, const std::vector<Pattern>& actual,
                 const Outside& outside) {
  const BlockScope scope(block);
  Values values;
  for (size_t i = 0; i < general.size(); ++i) flatten_into(values, general[i], actual[i], outside);
  return values;
}

/// One of two values that exist outside the branch, if that needs no If.
Value without_branching(Value condition, Value a, Value b) {
  if (a == b) return a;
  if (a.is_sequence() || a.rank() > 0) return {};
  if (a.dtype() != DType::kBool) return is_integer(a.dtype()) ? where(condition, a, b) : Value();
  if (a.constant() != nullptr && b.constant() != nullptr) return a.known_number() == 0 ? ~condition : condition;
  return (condition & a) | (~condition & b);
}

Values merge_values(Value condition, Block* then_block, const Values& a, Block* else_block, const Values& b) {
  const Outside outside = Outside::here();
  Values merged(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (outside.has(a[i]) && outside.has(b[i])) merged[i] = without_branching(condition, a[i], b[i]);
    if (merged[i]) continue;
    then_block->outputs.push_back(a[i]);
    else_block->outputs.push_back(b[i]);
  }
  const Values results = emit_if(condition, then_block, else_block);
  auto next = results.begin();
  for (Value& value : merged) value = value ? value : *next++;
  return merged;
}

}  // namespace

void check_is_skipped(const Block& raised, const Condition& is_entered) {
  const Check* first = first_check(raised);
  if (first == nullptr) return;
  const LocationScope scope(first->location);
  check(!is_entered);
}

Scalar ControlFlow::decided(const Scalar& condition) {
  if (condition.is_known()) return condition;
  const Condition rest = here(Condition::of(condition.as(DType::kBool)));
  return rest.is(true) || rest.is(false) ? Scalar(rest.is(true)) : condition;
}

ControlFlow::Side ControlFlow::try_side(const Condition& condition, FunctionRef<Item()> body) {
  heap().spend(kStepsOfTrial);
  const Trial trial;
  const BlockScope scope;
  Side side{scope.block()};
  add_fact(condition);
  try {
    side.result = body();
  } catch (const Raised&) {
    side.raises = true;
    return side;
  }
  for (Cell* cell : trial.changed()) side.changes.emplace_back(cell, cell->item);
  return side;
}

Item ControlFlow::if_else(const Scalar& condition, FunctionRef<Item()> then_side, FunctionRef<Item()> else_side) {
  if (const Scalar known = decided(condition); known.is_known()) return known.to_bool() ? then_side() : else_side();
  const Value selector = condition.as(DType::kBool);
  const Condition holds = Condition::of(selector);
  const Outside outside = Outside::here();
  const Checkpoint checkpoint(uses_);
  const Side a = try_side(holds, then_side);
  const Side b = a.raises ? Side() : try_side(!holds, else_side);
  if (a.raises || b.raises) {
    checkpoint.restore();
    check_is_skipped(*(a.raises ? a : b).block, a.raises ? holds : !holds);
    return a.raises ? else_side() : then_side();
  }

  if (is_on_inputs(holds)) branches.insert(to_string(holds));
  std::vector<Cell*> cells;
  std::unordered_set<Cell*> seen;
  for (const Side* side : {&a, &b}) {
    for (const auto& change : side->changes) {
      if (outside.has(change.first->born) && seen.insert(change.first).second) cells.push_back(change.first);
    }
  }
  const std::vector<Pattern> after_then = a.snapshots(cells, outside);
  const std::vector<Pattern> after_else = b.snapshots(cells, outside);
  std::vector<Pattern> general = after_then;
  for (size_t i = 0; i < general.size(); ++i) widen(general[i], after_else[i]);

  const Values from_then = flattened(a.block, general, after_then, outside);
  const Values from_else = flattened(b.block, general, after_else, outside);
  const Values merged = merge_values(selector, a.block, from_then, b.block, from_else);
  auto next = merged.begin();
  const auto take = [&](const ValueType& /*type*/) { return *next++; };
  for (size_t i = 0; i < cells.size(); ++i) heap().assign(*cells[i], instantiate(general[i], take));
  return instantiate(general.back(), take);
}

Item ControlFlow::for_alternatives(const Items& items, FunctionRef<Item(const Items&)> use) {
  const auto choice =
      std::find_if(items.begin(), items.end(), [](const Item& item) { return item.is(Item::Kind::kChoice); });
  return choice == items.end() ? use(items) : from_alternative(items, choice - items.begin(), 0, use);
}

Item ControlFlow::from_alternative(const Items& items, size_t position, size_t first,
                                   FunctionRef<Item(const Items&)> use) {
  const Nested nested;
  const Item& choice = items[position];
  const auto with_first = [&] {
    Items chosen = items;
    chosen[position] = choice.items()[first];
    return for_alternatives(chosen, use);
  };
  if (first + 1 == choice.items().size()) return with_first();
  return if_else(Scalar::item(equal(choice.value(), first)), with_first,
                 [&] { return from_alternative(items, position, first + 1, use); });
}

}  // namespace pt2onnx::interpret
