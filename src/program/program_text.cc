#include "program/program_text.h"

#include <fmt/format.h>

namespace pt2onnx::inline program {
namespace {

std::string literal_text(const Data& data) {
  switch (data.kind) {
    case Data::Kind::kNone:
      return "None";
    case Data::Kind::kBool:
      return data.integer != 0 ? "True" : "False";
    case Data::Kind::kInt:
      return std::to_string(data.integer);
    case Data::Kind::kFloat:
      return fmt::format("{:#}", data.real);
    case Data::Kind::kComplex:
      return fmt::format("complex({}, {})", data.real, data.imaginary);
    case Data::Kind::kString:
      return '"' + data.text + '"';
    case Data::Kind::kTensor:
      return fmt::format("{}<{}[{}]>", data.tensor->name, data.tensor->dtype, fmt::join(data.tensor->sizes, ","));
    default:
      return "<data>";
  }
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Function& function, std::string indent) : function_(function), indent_(std::move(indent)) {}

  std::string print(const std::string& name) {
    std::vector<std::string> parameters;
    for (const Parameter& parameter : function_.parameters) parameters.push_back(variable(parameter.variable));
    const std::string body = block(function_.body);
    return fmt::format("def {}({}):\n{}{}  return {}\n", name, fmt::join(parameters, ", "), body, indent_,
                       text(function_.result));
  }

 private:
  std::string variable(int32_t index) const {
    const bool is_named = index < std::ssize(function_.variables) && !function_.variables[index].name.empty();
    return is_named ? function_.variables[index].name : fmt::format("%{}", index);
  }

  std::string list(const std::vector<Expr>& exprs, size_t first = 0) {
    std::vector<std::string> parts;
    for (size_t i = first; i < exprs.size(); ++i) {
      parts.push_back((exprs[i].keyword.empty() ? "" : exprs[i].keyword + "=") + text(exprs[i]));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  }

  std::string text(const Expr& expr) {
    switch (expr.kind) {
      case Expr::Kind::kVariable:
        return variable(expr.variable);
      case Expr::Kind::kLiteral:
        return expr.literal ? literal_text(*expr.literal) : "None";
      case Expr::Kind::kList:
        return "[" + list(expr.operands) + "]";
      case Expr::Kind::kTuple:
        return "(" + list(expr.operands) + ")";
      case Expr::Kind::kDict:
        return "{" + list(expr.operands) + "}";
      case Expr::Kind::kGlobal:
        return expr.name;
      case Expr::Kind::kSubgraph:
        return FunctionPrinter(*expr.function, indent_ + "  ").print(expr.function->name) + indent_;
      case Expr::Kind::kAttribute:
        return text(expr.operands.at(0)) + "." + expr.name;
      case Expr::Kind::kSubscript:
        return text(expr.operands.at(0)) + "[" + list(expr.operands, 1) + "]";
      case Expr::Kind::kCall:
        return text(expr.operands.at(0)) + "(" + list(expr.operands, 1) + ")";
      default:
        return expr.name + (expr.overload.value_or("").empty() ? "" : "." + *expr.overload) + "(" +
               list(expr.operands) + ")";
    }
  }

  std::string head(const Statement& statement) {
    const std::string targets = list(statement.targets);
    const std::string value = text(statement.value);
    switch (statement.kind) {
      case Statement::Kind::kIf:
        return "if " + value + ":";
      case Statement::Kind::kFor:
        return fmt::format("for {} in range({}):", targets, value);
      case Statement::Kind::kWhile:
        return "while " + value + ":";
      case Statement::Kind::kWith:
        return "with " + value + (targets.empty() ? "" : " as " + targets) + ":";
      default:
        return targets.empty() ? value : targets + " = " + value;
    }
  }

  std::string block(const std::vector<Statement>& statements) {
    indent_ += "  ";
    std::string lines;
    for (const Statement& statement : statements) {
      lines += indent_ + head(statement) + "\n";
      lines += block(statement.body);
      if (!statement.otherwise.empty()) lines += indent_ + "else:\n" + block(statement.otherwise);
    }
    indent_.resize(indent_.size() - 2);
    return lines;
  }

  const Function& function_;
  std::string indent_;
};

}  // namespace

std::string to_string(const Program& program) {
  if (program.exported) return FunctionPrinter(program.exported->main, "").print("forward");
  std::map<std::string, const Function*> functions;
  for (const auto& [name, function] : program.script->functions) functions[name] = &function;
  for (const auto& [type_name, type] : program.script->classes) {
    for (const auto& [name, method] : type.methods)
      functions[fmt::format("{}.{}", type_name, name)] = &*method.function;
  }
  std::string text;
  for (const auto& [name, function] : functions) text += FunctionPrinter(*function, "").print(name) + "\n";
  return text;
}

}  // namespace pt2onnx::inline program
