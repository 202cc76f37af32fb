#include "interpret/survey.h"

#include <algorithm>

#include "interpret/builtins/builtins.h"
#include "interpret/operators/nested.h"
#include "lower/dispatch.h"

namespace pt2onnx::interpret {
namespace {

class Survey {
 public:
  void add(const Function& function) { add(function.body); }

  std::map<std::string, OperatorUse> uses;

 private:
  void add(const std::vector<Statement>& block) {
    for (const Statement& statement : block) {
      add(statement.value);
      add(statement.body);
      add(statement.otherwise);
    }
  }

  void add(const Expr& expr) {
    if (expr.kind == Expr::Kind::kOperator) ++uses[expr.name].count;
    if (expr.function) add(*expr.function);
    for (const Expr& operand : expr.operands) add(operand);
  }
};

bool has_lowered_overload(const std::string& name) {
  const auto& overloads = schemas_named(name);
  return std::any_of(overloads.begin(), overloads.end(),
                     [](const Schema& schema) { return lower::find_implementation(schema).has_value(); });
}

bool is_interpreted(const std::string& name) {
  return name.starts_with("prim::") || find_builtin(name, {}) != nullptr || is_builtin_name(name) ||
         is_nested_operator(name);
}

}  // namespace

std::map<std::string, OperatorUse> operators_in_code(const ScriptModule& module) {
  Survey survey;
  for (const auto& [name, function] : module.functions) survey.add(function);
  for (const auto& [name, type] : module.classes) {
    for (const auto& [method_name, method] : type.methods) survey.add(*method.function);
  }
  for (auto& [name, use] : survey.uses) use.is_supported = has_lowered_overload(name);
  std::erase_if(survey.uses, [](const auto& entry) {
    const auto& [name, use] = entry;
    return !use.is_supported && is_interpreted(name);
  });
  return survey.uses;
}

}  // namespace pt2onnx::interpret
