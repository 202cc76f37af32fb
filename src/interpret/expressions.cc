#include <algorithm>
#include <array>

#include "graph/builder.h"
#include "interpret/builtins/builtins.h"
#include "interpret/builtins/numbers.h"
#include "interpret/evaluator.h"
#include "interpret/values/containers.h"
#include "program/deferred_location.h"

namespace pt2onnx::interpret {
namespace {

using ExprKind = Expr::Kind;

constexpr std::string_view kHigherOrder = "higher_order::";

void collect_recorded(const Function& function, const std::vector<Expr>& targets,
                      std::vector<const RecordedType*>& types) {
  for (const Expr& target : targets) {
    if (target.kind == ExprKind::kList) {
      collect_recorded(function, target.operands, types);
    } else if (target.kind == ExprKind::kVariable) {
      types.push_back(function.variables.at(target.variable).recorded.get());
    }
  }
}

/// A choice loses the alternatives that a test of its type has ruled out.
Item narrowed(const Item& item, const TypeName& type) {
  if (!item.is(Item::Kind::kChoice)) return item;
  const Items& alternatives = item.items();
  const auto fits = [&](const Item& alternative) { return has_type(alternative, type); };
  const auto first = std::find_if(alternatives.begin(), alternatives.end(), fits);
  if (first == alternatives.end()) return item;
  if (std::count_if(first, alternatives.end(), fits) == 1) return *first;
  Items kept;
  for (const Item& alternative : alternatives) kept.push_back(fits(alternative) ? alternative : *first);
  return Item::choice(item.value(), std::move(kept));
}

bool is_list_with_choice(const Item& item) {
  if (!item.is(Item::Kind::kList) || !item.cell().item.is(Item::Kind::kItems)) return false;
  const Items& items = item.cell().item.items();
  return std::any_of(items.begin(), items.end(), [](const Item& part) { return part.is(Item::Kind::kChoice); });
}

bool is_choice_of_tensors(const Item& item) {
  const auto is_tensor = [](const Item& alternative) { return alternative.is(Item::Kind::kTensor); };
  return item.is(Item::Kind::kChoice) && std::all_of(item.items().begin(), item.items().end(), is_tensor);
}

/// `annotate` is also how the code spells an implicit conversion.
Item annotated(const Item& item, const TypeName& type) {
  if (!item.is(Item::Kind::kTensor)) return item;
  if (type.name == "int") return number_of(item).to_dim();
  if (type.name == "float") return as_float(number_of(item));
  return type.name == "number" ? number_of(item) : item;
}

/// Puts arguments passed by name in their parameters' places.
Items in_order(const Function& function, const Items& given, const std::vector<Expr>& exprs) {
  Items arguments;
  const size_t skipped = exprs.size() - given.size();
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string& keyword = exprs[skipped + i].keyword;
    const auto is_named = [&](const Parameter& parameter) { return parameter.name == keyword; };
    const auto& parameters = function.parameters;
    const size_t position =
        keyword.empty() ? i : std::find_if(parameters.begin(), parameters.end(), is_named) - parameters.begin();
    arguments.resize(std::max(arguments.size(), position + 1), Item(Item::Kind::kUnset));
    arguments[position] = given[i];
  }
  return arguments;
}

const Method& method_of(const Item& self, std::string_view name) {
  const Class& type = *self.object().type;
  const auto found = type.methods.find(name);
  require(found != type.methods.end(), "{} has no method {}", type.name, name);
  return found->second;
}

}  // namespace

bool has_type(const Item& item, const TypeName& type) {
  const std::string& name = type.name;
  const auto is_argument = [&](const TypeName& argument) { return has_type(item, argument); };
  if (name == "Any" || (name == "Optional" && item.is_none())) return true;
  if (name == "Optional" || name == "Union")
    return std::any_of(type.arguments.begin(), type.arguments.end(), is_argument);
  const auto part_fits = [&](const Items& parts, size_t i) {
    return i >= parts.size() || i >= type.arguments.size() || has_type(parts[i], type.arguments[i]);
  };
  switch (item.checked().kind()) {
    case Item::Kind::kNone:
      return name == "NoneType" || name == "None";
    case Item::Kind::kNumber:
      return name == "number" ||
             name == std::array{"bool", "int", "float", "complex"}.at(static_cast<size_t>(item.number().kind()));
    case Item::Kind::kString:
      return name == "str" || name == "Device";
    case Item::Kind::kTensor:
      return name == "Tensor";
    case Item::Kind::kList:
      if (name != "List" && name != "list") return false;
      return length_of(item) == 0 || part_fits({subscript(item, 0)}, 0);
    case Item::Kind::kDict:
      return (name == "Dict" || name == "dict") && part_fits(entries_of(item), 0) && part_fits(entries_of(item), 1);
    case Item::Kind::kTuple: {
      if (name != "Tuple") return name == "tuple" || (item.type() != nullptr && item.type()->name == name);
      bool fits = type.arguments.size() == item.items().size();
      for (size_t i = 0; fits && i < type.arguments.size(); ++i) fits = part_fits(item.items(), i);
      return fits;
    }
    case Item::Kind::kChoice:
      return std::any_of(item.items().begin(), item.items().end(),
                         [&](const Item& one) { return has_type(one, type); });
    default:
      return item.is(Item::Kind::kObject) && item.object().type->name == name;
  }
}

// The error may have been in a run of a body that was thrown away.
bool Evaluator::has_given_up() const { return has_skipped_code_ && Builder::current().diagnostics().has_errors(); }

bool Evaluator::attempt(const std::string& operator_name, FunctionRef<void()> action) {
  Builder& builder = Builder::current();
  const int32_t position = frame_ != nullptr ? frame_->position : -1;
  Location location = deferred_location(program_, position);
  if (frame_ != nullptr) location.module_path = frame_->module_path;
  const std::string_view recorded = location.sources != nullptr ? location.sources->module_of(position) : "";
  if (!recorded.empty()) location.module_path = recorded;
  location.operator_name = operator_name;
  const LocationScope scope(location);
  try {
    action();
    return true;
  } catch (const Poisoned&) {
    heap().spend(kStepsOfFailure);
    return false;
  } catch (Raised& raised) {
    heap().spend(kStepsOfFailure);
    if (has_given_up()) return false;
    if (raised.location == Location{}) raised.location = *builder.location();
    throw;
  } catch (Error& error) {
    if (error.code().fault == Fault::kBadInput) throw std::move(error).at(*builder.location());
    heap().spend(kStepsOfFailure);
    if (!has_given_up() || error.code().name != kInvalidModel.name)
      builder.diagnostics().report(std::move(error).at(*builder.location()));
    return false;
  }
}

Item Evaluator::evaluate(const Expr& expr, const std::vector<Expr>& targets) {
  switch (expr.kind) {
    case ExprKind::kVariable: {
      const Item& item = variable(expr.variable).item;
      return item.is(Item::Kind::kUnset) ? item.checked() : item;
    }
    case ExprKind::kLiteral:
      return load_literal(*expr.literal);
    case ExprKind::kGlobal:
      return Item::global(expr.name);
    case ExprKind::kSubgraph:
      return Item::function(*expr.function);
    default:
      break;
  }
  const Nested nested;
  Items operands;
  // A method is called on its owner, without making an item of the method itself.
  const bool is_method_call = expr.kind == ExprKind::kCall && expr.operands.at(0).kind == ExprKind::kAttribute;
  for (const Expr& operand : expr.operands) {
    operands.push_back(evaluate(is_method_call && operands.empty() ? operand.operands.at(0) : operand));
  }
  // What an operator is given in a list, it uses in ways that depend on the rank.
  if (expr.kind == ExprKind::kList) std::for_each(operands.begin(), operands.end(), settle_rank);
  if (expr.kind == ExprKind::kList) return new_list(std::move(operands));
  if (expr.kind == ExprKind::kTuple) return Item::tuple(std::move(operands));

  Item result = Item::failed();
  const std::string name = expr.kind == ExprKind::kOperator ? overload_name(expr.name, expr.overload.value_or("")) : "";
  attempt(name, [&] { result = apply(expr, operands, targets); });
  return result;
}

Item Evaluator::apply(const Expr& expr, const Items& operands, const std::vector<Expr>& targets) {
  if (expr.kind == ExprKind::kDict) return dict_with(operands);
  if (expr.kind == ExprKind::kCall) return apply_call(expr, operands);
  const bool is_cast =
      expr.kind == ExprKind::kBuiltin && expr.type && (expr.name == "annotate" || expr.name == "unchecked_cast");
  if (is_cast) return annotated(narrowed(Arguments(operands)[0], *expr.type), *expr.type);
  return flow_.for_alternatives(operands, [&](const Items& chosen) {
    const Arguments arguments(chosen);
    if (expr.kind == ExprKind::kAttribute) return attribute_of(arguments[0], expr.name);
    if (expr.kind == ExprKind::kSubscript) return subscript(arguments[0], arguments[1]);
    return expr.kind == ExprKind::kBuiltin ? apply_builtin(expr, chosen, targets)
                                           : apply_operator(expr, chosen, targets);
  });
}

Item Evaluator::apply_operator(const Expr& expr, const Items& operands, const std::vector<Expr>& targets) {
  Call call{expr.name, expr.overload, operands};
  for (const Expr& operand : expr.operands) call.keywords.emplace_back(operand.keyword);
  if (frame_ != nullptr) collect_recorded(*frame_->function, targets, call.recorded);
  if (std::count(call.recorded.begin(), call.recorded.end(), nullptr) == std::ssize(call.recorded)) call.recorded = {};
  if (expr.name == "prim::Autocast") {
    const Arguments dtype(operands);
    operators_.autocast_dtype = dtype.has(0) ? dtype_from_c10(dtype.integer(0, 0)) : std::nullopt;
    return {};
  }
  if (expr.name == "script::call") return call_script(operands);
  if (expr.name == "prim::ModuleContainerIndex")
    return attribute_of(Arguments(operands)[0], text_of(Arguments(operands)[1]));
  const auto list = std::find_if(operands.begin(), operands.end(), is_list_with_choice);
  if (list != operands.end() && find_builtin(expr.name, operands) == nullptr) {
    return flow_.for_alternatives(items_of(*list), [&](const Items& chosen) {
      Items settled = operands;
      settled[list - operands.begin()] = new_list(chosen);
      return apply_operator(expr, settled, targets);
    });
  }
  if (!expr.name.starts_with(kHigherOrder)) return operators_(std::move(call));
  const Item result = call_higher_order(*this, std::string_view(expr.name).substr(kHigherOrder.size()), operands);
  for (size_t i = 0; i < std::min(call.recorded.size(), result.items().size()); ++i) {
    if (call.recorded[i] != nullptr) operators_.sizes.learn(result.items()[i], *call.recorded[i]);
  }
  return result;
}

Item Evaluator::apply_builtin(const Expr& expr, const Items& operands, const std::vector<Expr>& targets) {
  const Arguments arguments(operands);
  if (expr.name == "uninitialized") return Item(Item::Kind::kUnused);
  if (expr.name == "isinstance" && expr.type) return has_type(arguments[0], *expr.type);
  if (expr.name == "getattr") return attribute_of(arguments[0], arguments[1].text());
  if (expr.name == "fork" || expr.name == "awaitable")
    return call_item(arguments[0], {operands.begin() + 1, operands.end()});
  return apply_operator(expr, operands, targets);
}

Item Evaluator::apply_call(const Expr& expr, const Items& operands) {
  // A function gets tensors of one dtype and rank at a time, so that it can still make decisions by them.
  if (std::any_of(operands.begin(), operands.end(), is_choice_of_tensors)) {
    return flow_.for_alternatives(operands, [&](const Items& chosen) { return apply_call(expr, chosen); });
  }
  const Expr& callee = expr.operands.front();
  return flow_.for_alternatives({operands.front()}, [&](const Items& chosen) -> Item {
    const Item& first = chosen.front().checked();
    Items arguments(operands.begin() + 1, operands.end());
    if (callee.kind != ExprKind::kAttribute) {
      const Function* function = first.is(Item::Kind::kGlobal) ? function_named(first.text()) : nullptr;
      return call_item(first, function != nullptr ? in_order(*function, arguments, expr.operands) : arguments);
    }
    if (first.is(Item::Kind::kGlobal) && callee.name == "__new__") {
      return heap().keep(Object{.type = &class_named(first.text()), .born = heap().now()});
    }
    arguments.insert(arguments.begin(), first);
    if (!first.is(Item::Kind::kObject))
      return operators_({"aten::" + callee.name, {}, arguments, std::vector<std::string_view>(arguments.size())});
    const Method& method = method_of(first, callee.name);
    arguments = in_order(*method.function, arguments, expr.operands);
    const bool is_forward = callee.name.starts_with("forward");  // A trace numbers the later calls of a module.
    const std::string& path = first.object().path;
    if (is_forward && cut_.starts_at(path)) {
      std::vector<std::string> names;
      for (const Parameter& parameter : method.function->parameters) names.push_back(parameter.name);
      cut_.enter(path, {arguments.begin() + 1, arguments.end()},
                 {names.begin() + (names.empty() ? 0 : 1), names.end()});
    }
    Item result = call(*method.function, arguments, method.position_shift);
    if (is_forward) cut_.leave(path, result);
    return result;
  });
}

Item Evaluator::call_item(const Item& callee, const Items& arguments) {
  if (!callee.is(Item::Kind::kGlobal)) return call(callee.function(), arguments);
  if (const Function* function = function_named(callee.text())) return call(*function, arguments);
  const Class& type = class_named(callee.text());
  if (type.kind == Class::Kind::kEnum) return enum_member(type, Arguments(arguments)[0]);
  require(type.kind == Class::Kind::kNamedTuple, "the class {} is called as a function", type.name);
  return Item::tuple(arguments, &type);
}

Item Evaluator::call_method(const Item& self, std::string_view name, Items arguments) {
  arguments.insert(arguments.begin(), self);
  const Method& method = method_of(self, name);
  return call(*method.function, arguments, method.position_shift);
}

Item Evaluator::call_module(const Item& self, const std::string& name, Items arguments) {
  const Class& type = *self.object().type;
  if (name != "forward" && !name.starts_with("forward__")) return call_method(self, name, std::move(arguments));
  for (const std::string& hook : type.pre_hooks) {
    const Item changed = call_method(self, hook, {Item::tuple(arguments)});
    if (!changed.is_none()) arguments = changed.is(Item::Kind::kTuple) ? changed.items() : Items{changed};
  }
  Item result = call_method(self, name, arguments);
  for (const std::string& hook : type.hooks) {
    const Item changed = call_method(self, hook, {Item::tuple(arguments), result});
    if (!changed.is_none()) result = changed;
  }
  return result;
}

/// The arguments are the script's position, its path in the model, a method's name, and then that method's own.
Item Evaluator::call_script(const Items& arguments) {
  const Arguments given(arguments);
  const int64_t position = given.dim(0).value();
  Script& script = scripts_[position];
  if (!script.evaluator) {
    const Program& program = *program_.exported.value().scripts.at(position);
    script.evaluator = std::make_unique<Evaluator>(program, options_, state_, cut_);
    script.root = script.evaluator->load(*program.script.value().root, given[1].text());
  }
  const Temporarily<std::map<std::string, OperatorUse>> lent(script.evaluator->operators_.uses, operators_.uses);
  Item result = script.evaluator->call_method(script.root, given[2].text(), {arguments.begin() + 3, arguments.end()});
  operators_.uses = script.evaluator->operators_.uses;
  return result;
}

Item Evaluator::attribute_of(const Item& owner, const std::string& name) {
  if (owner.is(Item::Kind::kTuple) && owner.type() != nullptr) {
    if (owner.type()->kind == Class::Kind::kEnum) return subscript(owner, name == "name" ? 0 : 1);
    const auto& fields = owner.type()->fields;
    return subscript(owner, std::find_if(fields.begin(), fields.end(), [&](const auto& f) { return f.first == name; }) -
                                fields.begin());
  }
  if (!owner.is(Item::Kind::kGlobal)) {
    const auto& attributes = owner.object().attributes;
    if (const auto found = attributes.find(name); found != attributes.end()) {
      state_.note_read(found->second);
      return found->second.item;
    }
  }
  const Class& type = owner.is(Item::Kind::kGlobal) ? class_named(owner.text()) : *owner.object().type;
  const auto constant = type.constants.find(name);
  require(constant != type.constants.end(), "{} has no attribute `{}`", type.name, name);
  const Item value = evaluate(constant->second);
  return type.kind == Class::Kind::kEnum ? Item::tuple({Item::string(name), value}, &type) : value;
}

}  // namespace pt2onnx::interpret
