#include "graph/control.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/checks/checks.h"

namespace pt2onnx::inline graph {
namespace {

constexpr int64_t kMostUnrolled = 8;

Block* build_block(FunctionRef<Values()> body) {
  BlockScope scope;
  return scope.finish(body());
}

/// Widens the types of a loop's variables to hold what its body gave them. Returns whether any changed.
bool widen(std::vector<ValueType>& types, const Values& results) {
  ensure(types.size() == results.size(), "a loop carries {} values and gives {}", types.size(), results.size());
  bool changed = false;
  for (size_t i = 0; i < types.size(); ++i) {
    const std::optional<ValueType> wider = common_type(types[i], results[i].type());
    if (!wider) refuse("a loop's variable changes from {} to {}", types[i], results[i].type());
    changed = changed || *wider != types[i];
    types[i] = *wider;
  }
  return changed;
}

Values without_token(Values results, bool has_token) {
  if (!has_token) return results;
  add_inner_token(results.front());
  return {results.begin() + 1, results.end()};
}

}  // namespace

BlockScope::BlockScope() : BlockScope(Builder::current().graph().new_block(Builder::current().block())) {}

BlockScope::BlockScope(Block* block) : block_(block), outer_(Builder::current().block()) {
  Builder::current().set_block(block_);
}

BlockScope::~BlockScope() {
  if (Builder::current().block() == block_) Builder::current().set_block(outer_);
}

Value BlockScope::add_input(const ValueType& type) {  // NOLINT(readability-make-member-function-const)
  ensure(Builder::current().block() == block_, "an input is added to a block that is not being built");
  return Builder::current().add_block_input(type);
}

Block* BlockScope::finish(Values outputs) {
  block_->outputs = std::move(outputs);
  Builder::current().set_block(outer_);
  return block_;
}

Values emit_if(Value condition, Block* then_block, Block* else_block) {
  const Value then_token = close_checks(then_block);
  const Value else_token = close_checks(else_block);
  const bool has_token = then_token || else_token;
  if (has_token) {
    then_block->outputs.insert(then_block->outputs.begin(), then_token ? then_token : empty_token());
    else_block->outputs.insert(else_block->outputs.begin(), else_token ? else_token : empty_token());
  }
  if (then_block->outputs.empty()) return {};
  const Node node{.op = Op::kIf, .inputs = {condition}, .blocks = {then_block, else_block}};
  return without_token(Builder::current().emit(node), has_token);
}

Values emit_loop(MaybeValue count, MaybeValue condition, const Values& initial, Block* body) {
  Values inputs{count, condition};
  const Value token = close_checks(body);
  if (token) {
    BlockScope scope(body);
    body->outputs.insert(body->outputs.begin() + 1, scope.add_input(token.type()) + token);
    std::rotate(body->inputs.begin() + 2, body->inputs.end() - 1, body->inputs.end());
    inputs.push_back(empty_token());
  }
  if (body->outputs.size() == 1) return {};
  inputs.insert(inputs.end(), initial.begin(), initial.end());
  const Node node{.op = Op::kLoop, .inputs = std::move(inputs), .blocks = {body}};
  return without_token(Builder::current().emit(node), static_cast<bool>(token));
}

std::optional<ValueType> common_type(const ValueType& a, const ValueType& b) {
  if (a.dtype != b.dtype || a.is_sequence != b.is_sequence) return std::nullopt;
  // An empty sequence says nothing about its items.
  const auto is_empty = [](const ValueType& type) { return type.is_sequence && type.length == 0; };
  ValueType common = is_empty(a) ? b : a;
  if (a.length != b.length) common.length = Dim::unknown();
  if (is_empty(a) || is_empty(b)) return common;
  if (a.shape.size() != b.shape.size()) return std::nullopt;
  for (size_t i = 0; i < a.shape.size(); ++i) {
    if (a.shape[i] != b.shape[i]) common.shape[i] = Dim::unknown();
  }
  return common;
}

Values branch(Value condition, FunctionRef<Values()> then_side, FunctionRef<Values()> else_side) {
  if (const std::optional<double> known = condition.known_number()) return *known != 0 ? then_side() : else_side();
  Block* const then_block = build_block(then_side);
  Block* const else_block = build_block(else_side);
  return emit_if(condition, then_block, else_block);
}

Values loop(std::optional<Dim> count, MaybeValue condition, const Values& initial,
            FunctionRef<LoopStep(Dim iteration, const Values& carried)> body) {
  Builder& builder = Builder::current();
  std::vector<ValueType> types;
  for (const Value value : initial) types.push_back(value.type());
  while (true) {
    BlockScope scope;
    const Value iteration = scope.add_input({DType::kInt64, {}});
    const Value keep_going = scope.add_input({DType::kBool, {}});
    Values carried;
    for (const ValueType& type : types) carried.push_back(scope.add_input(type));
    const LoopStep step = body(to_dim(iteration, {.min = 0}), carried);
    if (widen(types, step.carried)) {
      // Sizes from the abandoned body mean nothing to the next one.
      for (ValueType& type : types) {
        for (Dim& dim : type.shape) dim = builder.is_visible(dim, scope.block()->parent) ? dim : Dim::unknown();
      }
      continue;
    }
    Values outputs{step.keep_going ? reshape(step.keep_going, {}) : keep_going};
    outputs.insert(outputs.end(), step.carried.begin(), step.carried.end());
    outputs.insert(outputs.end(), step.scanned.begin(), step.scanned.end());
    Block* const block = scope.finish(std::move(outputs));
    return emit_loop(count ? to_value(*count) : Value(),
                     condition ? reshape(condition, {}) : Scalar(true).as(DType::kBool), initial, block);
  }
}

Values repeat(Dim count, const Values& initial, FunctionRef<Values(Dim iteration, const Values& state)> step) {
  if (count.is_static() && count.value() <= kMostUnrolled) {
    Values state = initial;
    for (int64_t i = 0; i < count.value(); ++i) state = step(i, state);
    return state;
  }
  return loop(count, {}, initial, [&](Dim i, const Values& state) { return LoopStep{.carried = step(i, state)}; });
}

}  // namespace pt2onnx::inline graph
