#include <algorithm>
#include <span>

#include "graph/builder.h"
#include "interpret/builtins/builtins.h"
#include "interpret/evaluator.h"
#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"
#include "program/module_calls.h"
#include "program/release.h"

namespace pt2onnx::interpret {
namespace {

using StatementKind = Statement::Kind;

/// Loops that would make more copies of a statement than this become a Loop instead.
constexpr int64_t kMostUnrolled = 2048;
/// So does the rest of a loop that is using up the budget, unless it is this short.
constexpr int64_t kAlwaysUnrolled = 8;

bool always_raises(const std::vector<Statement>& block) {
  return std::any_of(block.begin(), block.end(), [](const Statement& statement) {
    if (statement.kind == StatementKind::kIf)
      return always_raises(statement.body) && always_raises(statement.otherwise);
    return statement.value.kind == Expr::Kind::kOperator && statement.value.name == "prim::RaiseException";
  });
}

void collect_variables(const std::vector<Expr>& targets, std::vector<int32_t>& variables) {
  for (const Expr& target : targets) {
    if (target.kind == Expr::Kind::kVariable) variables.push_back(target.variable);
    if (target.kind == Expr::Kind::kList) collect_variables(target.operands, variables);
  }
}

void collect_assigned(const Statement& statement, std::vector<int32_t>& variables) {
  collect_variables(statement.targets, variables);
  for (const Statement& inner : statement.body) collect_assigned(inner, variables);
  for (const Statement& inner : statement.otherwise) collect_assigned(inner, variables);
}

/// The variables that exist only within a loop. They are cleared after an unrolled iteration, so that a later If or
/// Loop does not carry them.
class LoopLocals {
 public:
  LoopLocals(const Statement& loop, FunctionRef<Cell&(int32_t)> variable) {
    std::vector<int32_t> assigned;
    collect_assigned(loop, assigned);
    for (const int32_t index : assigned) {
      if (variable(index).item.is(Item::Kind::kUnset)) cells_.push_back(&variable(index));
    }
  }

  void clear() const {
    for (Cell* cell : cells_) {
      if (!cell->item.is(Item::Kind::kUnset)) heap().assign(*cell, Item(Item::Kind::kUnset));
    }
  }

 private:
  std::vector<Cell*> cells_;
};

}  // namespace

Evaluator::Evaluator(const Program& program, const InterpretOptions& options, State& state, Cut& cut)
    : program_(program),
      options_(options),
      state_(state),
      cut_(cut),
      operators_(options.hooks, program.script ? std::optional(program.script->version) : std::nullopt),
      flow_(operators_.uses),
      tensors_(options.opaque_weights) {
  operators_.truncates_ranges = !is_release_at_least(program.torch_version, 2, 14);
}

Item Evaluator::call(const Function& function, const Items& arguments, int32_t position_shift) {
  const Nested nested;
  if (frame_ != nullptr && frame_->nested_function == &function) return run_body(function);
  require(arguments.size() <= function.parameters.size(), "{} is given too many arguments", function.name);
  heap().spend(std::ssize(function.variables) / 16);
  std::vector<Cell> variables(function.variables.size(), Cell{.born = heap().now()});
  Frame frame{&function, &variables, frame_ != nullptr ? frame_->module_path : "", position_shift};
  if (!arguments.empty() && arguments[0].is(Item::Kind::kObject) &&
      arguments[0].object().type->kind == Class::Kind::kModule) {
    frame.module_path = arguments[0].object().path;
  }
  const Temporarily<Frame*> scope(frame_, &frame);
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const bool is_given = i < arguments.size() && !arguments[i].is(Item::Kind::kUnset);
    require(is_given || parameter.default_value, "{} is not given its argument `{}`", function.name, parameter.name);
    variable(parameter.variable).item = is_given ? arguments[i] : evaluate(*parameter.default_value);
  }
  return run_body(function);
}

Item Evaluator::run_body(const Function& function) {
  run(function.body);
  return evaluate(function.result);
}

Cell& Evaluator::variable(int32_t index) const {
  if (frame_ == nullptr || index < 0 || index >= std::ssize(*frame_->variables)) {
    throw Error(kBadFile, "the file is damaged: it names a variable that does not exist");
  }
  return (*frame_->variables)[index];
}

void Evaluator::run(const std::vector<Statement>& block) {
  for (const Statement& statement : block) run(statement);
}

void Evaluator::run(const Statement& statement) {
  const Nested nested;
  frame_->position = statement.position + frame_->position_shift;
  if (statement.kind == StatementKind::kAssign || statement.kind == StatementKind::kUnpack)
    return run_assignment(statement);
  if (statement.kind == StatementKind::kDefine) {
    frame_->nested_function = statement.value.function.get();
    return run_assignment(statement);
  }
  const bool is_done = attempt("", [&] {
    if (statement.kind == StatementKind::kIf) run_if(statement);
    if (statement.kind == StatementKind::kFor) run_for(statement);
    if (statement.kind == StatementKind::kWhile) run_while(statement);
    if (statement.kind == StatementKind::kWith) run_with(statement);
  });
  if (!is_done) give_up(statement);
}

void Evaluator::give_up(const Statement& statement) {
  has_skipped_code_ |= !statement.body.empty() || !statement.otherwise.empty();
  std::vector<int32_t> assigned;
  collect_assigned(statement, assigned);
  for (const int32_t index : assigned) heap().assign(variable(index), Item::failed());
}

void Evaluator::run_module_mark(const Expr& mark) {
  const std::string& path = mark.operands.at(0).literal->text;
  Items items;
  std::vector<std::string> names;
  for (const Expr& operand : std::span(mark.operands).subspan(1)) {
    Cell& cell = variable(operand.variable);
    const RecordedType* recorded = frame_->function->variables.at(operand.variable).recorded.get();
    const bool is_tensor =
        recorded != nullptr ? recorded->kind == RecordedType::Kind::kTensor : !cell.item.is(Item::Kind::kNumber);
    if (!is_tensor) continue;
    if (cell.item.is(Item::Kind::kFailed) && recorded != nullptr && mark.name == kEnterModule) {
      // What comes before the cut need not convert, if the type of its result is known all the same.
      ValueType type = operators_.sizes.type_of(*recorded);
      const Values& inputs = Builder::current().graph().main().inputs;
      const bool is_fixed =
          std::all_of(inputs.begin(), inputs.end(), [](Value input) { return is_static(input.shape()); });
      if (is_fixed && !recorded->example.empty()) type.shape = to_shape(recorded->example);
      heap().assign(cell,
                    new_contiguous_tensor(Builder::current().emit_custom("", "Unconverted", {}, {}, {type}).front()));
    }
    items.push_back(cell.item);
    names.push_back(operand.keyword);
  }
  mark.name == kEnterModule ? cut_.enter(path, items, names) : cut_.leave(path, Item::tuple(std::move(items)));
}

void Evaluator::run_assignment(const Statement& statement) {
  if (cut_.is_wanted() && program_.exported &&
      (statement.value.name == kEnterModule || statement.value.name == kLeaveModule)) {
    const Expr& mark = statement.value;
    const bool has_path = !mark.operands.empty() && mark.operands[0].literal != nullptr;
    if (!has_path) throw Error(kBadFile, "the file is damaged: it marks a module without a path");
    attempt("", [&] { run_module_mark(mark); });
    return;
  }
  const Item item = evaluate(statement.value, statement.targets);
  if (statement.targets.empty()) return;
  const Expr& first = statement.targets.front();
  if (statement.kind != StatementKind::kUnpack && first.kind == Expr::Kind::kVariable) {
    const std::string& attribute = frame_->function->variables.at(first.variable).attribute;
    if (attribute.empty()) return assign(first, item);
    Cell& cell = *heap().new_cell(item);
    state_.watch_attribute(attribute, cell);
    state_.note_read(cell);
    return assign(first, cell.item);
  }
  const auto store = [&] {
    statement.kind == StatementKind::kUnpack ? unpack_into(statement.targets, item) : assign(first, item);
  };
  if (!attempt("", store)) give_up(statement);
}

void Evaluator::assign(const Expr& target, const Item& item) {
  if (target.kind == Expr::Kind::kList) return unpack_into(target.operands, item);
  if (target.kind == Expr::Kind::kAttribute) {
    Object& owner = evaluate(target.operands.at(0)).object();
    if (owner.is_copy) refuse("an object that comes out of a branch or a loop is changed");
    return heap().assign(owner.attributes.try_emplace(target.name, Cell{.born = owner.born}).first->second, item);
  }
  if (target.kind != Expr::Kind::kVariable) throw Error(kBadFile, "the file is damaged: it assigns to an expression");
  heap().assign(variable(target.variable), item);
}

void Evaluator::unpack_into(const std::vector<Expr>& targets, const Item& item) {
  const bool is_container = item.is(Item::Kind::kTuple) || item.is(Item::Kind::kList);
  if (item.is(Item::Kind::kUnused) || (targets.size() == 1 && !is_container)) {
    for (const Expr& target : targets) assign(target, item);
    return;
  }
  if (known_ne(length_of(item), targets.size())) {
    throw Raised{fmt::format("expected {} values to unpack, but there are {}", targets.size(), length_of(item))};
  }
  // A trace holds the count of its example, which the model itself may not depend on.
  check(Condition::equal(length_of(item), targets.size()));
  Items parts;
  for (size_t i = 0; i < targets.size(); ++i) parts.push_back(subscript(item, i));
  for (size_t i = 0; i < targets.size(); ++i) assign(targets[i], parts[i]);
}

void Evaluator::run_if(const Statement& statement) {
  const auto side = [&](const std::vector<Statement>& block) {
    run(block);
    return Item();
  };
  const Item truth =
      flow_.for_alternatives({evaluate(statement.value)}, [](const Items& item) { return Item(truth_of(item[0])); });
  Scalar condition = truth.number();
  if (!condition.is_known() && (always_raises(statement.body) || always_raises(statement.otherwise))) {
    condition = !always_raises(statement.body);
  }
  flow_.if_else(
      condition, [&] { return side(statement.body); }, [&] { return side(statement.otherwise); });
}

void Evaluator::run_for(const Statement& statement) {
  const Dim count = number_of(evaluate(statement.value)).to_dim();
  const auto iterate = [&](Dim iteration) {
    if (!statement.targets.empty()) assign(statement.targets.front(), iteration);
    run(statement.body);
    return Scalar(true);
  };
  if (!count.is_static() || count.value() > kMostUnrolled / unrolled_) return flow_.repeat_while(count, true, iterate);
  const LoopLocals locals(statement, [&](int32_t index) -> Cell& { return variable(index); });
  const Temporarily<int64_t> scope(unrolled_, unrolled_ * std::max<int64_t>(count.value(), 1));
  for (int64_t i = 0; i < count.value(); ++i) {
    if (count.value() - i > kAlwaysUnrolled && heap().is_running_low()) {
      return flow_.repeat_while(count - i, true, [&](Dim iteration) { return iterate(iteration + i); });
    }
    iterate(i);
    locals.clear();
  }
}

void Evaluator::run_while(const Statement& statement) {
  const auto condition = [&] { return flow_.decided(truth_of(evaluate(statement.value))); };
  const auto iterate = [&](Dim /*iteration*/) {
    run(statement.body);
    return condition();
  };
  const LoopLocals locals(statement, [&](int32_t index) -> Cell& { return variable(index); });
  Scalar goes_on = condition();
  for (int64_t i = 0; goes_on.is(1) && i < kMostUnrolled / unrolled_; ++i) {
    if (i >= kAlwaysUnrolled && heap().is_running_low()) break;
    goes_on = iterate(i);
    locals.clear();
  }
  flow_.repeat_while(std::nullopt, goes_on, iterate);
}

void Evaluator::run_with(const Statement& statement) {
  const Item manager = evaluate(statement.value);
  if (manager.object().type->name.ends_with(".autocast") && !truth_of(attribute_of(manager, "_enabled")).is(0)) {
    throw Error(kUnsupportedUse, "a scripted autocast region does not record which operators it casts")
        .help("capture the model with torch.export or torch.jit.trace");
  }
  const Item entered = call_method(manager, "__enter__", {});
  if (!statement.targets.empty()) assign(statement.targets.front(), entered);
  run(statement.body);
  call_method(manager, "__exit__", Items(3));
}

}  // namespace pt2onnx::interpret
