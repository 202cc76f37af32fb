#include "read/script/expression_parser.h"

#include <utility>

#include "read/limits.h"
#include "read/saved_data.h"
#include "read/whole_number.h"

namespace pt2onnx::read {
namespace {

using Kind = Expr::Kind;

Expr literal(DataPtr data) { return {.literal = std::move(data)}; }

Expr applied_to(Expr operand, Kind kind, std::string_view name = {}) {
  Expr result{.kind = kind, .name = std::string(name)};
  result.operands.push_back(std::move(operand));
  return result;
}

bool starts_number(const Token& token) {
  const std::string_view text = token.text;
  return token.kind == Token::Kind::kNumber || text == "-" || text == "inf" || text == "nan";
}

}  // namespace

int32_t Scope::declare(std::string_view name) {
  const auto [place, is_new] = indexes_.try_emplace(name, variables_.size());
  if (is_new) variables_.push_back({.name = std::string(name)});
  return place->second;
}

std::optional<int32_t> Scope::find(std::string_view name) const {
  const auto found = indexes_.find(name);
  return found == indexes_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Variable> Scope::take_variables() {
  indexes_ = {};
  return std::exchange(variables_, {});
}

TypeName ExpressionParser::type(int depth) {
  kCodeNesting.check(depth);
  if (lexer_.accept("(")) return {"Union", types_until(")", depth)};
  TypeName result{std::string(lexer_.take_name())};
  while (lexer_.accept(".")) result.name.append(".").append(lexer_.take_name());
  if (result.name == "None") result.name = "NoneType";
  if (!lexer_.accept("[")) return result;
  if (lexer_.accept("(")) lexer_.expect(")");  // `Tuple[()]`
  result.arguments = types_until("]", depth);
  return result;
}

std::vector<TypeName> ExpressionParser::types_until(std::string_view close, int depth) {
  std::vector<TypeName> types;
  while (!lexer_.accept(close)) {
    types.push_back(type(depth + 1));
    if (!lexer_.at(close)) lexer_.expect(",");
  }
  return types;
}

Expr ExpressionParser::expressions(int depth) {
  Expr first = expression(depth + 1);
  if (!lexer_.at(",")) return first;
  Expr tuple = applied_to(std::move(first), Kind::kTuple);
  while (lexer_.accept(",") && lexer_.peek().kind != Token::Kind::kNewline && !lexer_.at(")")) {
    tuple.operands.push_back(expression(depth + 1));
  }
  return tuple;
}

Expr ExpressionParser::expression(int depth) {
  kCodeNesting.check(depth);
  Expr result = atom(depth + 1);
  // Each suffix pushes all that is before it one level down.
  for (int suffixes = 0;; ++suffixes) {
    kCodeSuffixes.check(suffixes);
    if (lexer_.accept(".")) {
      result = applied_to(std::move(result), Kind::kAttribute, lexer_.take_name());
    } else if (lexer_.at("(")) {
      result = call(applied_to(std::move(result), Kind::kCall), depth + 1);
    } else if (lexer_.accept("[")) {
      result = applied_to(std::move(result), Kind::kSubscript);
      result.operands.push_back(expression(depth + 1));
      lexer_.expect("]");
    } else {
      return result;
    }
  }
}

Expr ExpressionParser::atom(int depth) {
  if (starts_number(lexer_.peek())) return number();
  if (lexer_.peek().kind == Token::Kind::kName) return named(depth);
  if (lexer_.peek().kind == Token::Kind::kString) return literal(string_data(lexer_.take_string()));
  if (lexer_.accept("(")) return parenthesized(depth);
  if (lexer_.accept("[")) return {.kind = Kind::kList, .operands = items_until("]", depth)};
  if (lexer_.accept("{")) return dict(depth);
  lexer_.fail("an expression");
}

Expr ExpressionParser::named(int depth) {
  if (const auto variable = scope_.find(lexer_.peek().text)) {
    lexer_.take();
    return {.kind = Kind::kVariable, .variable = *variable};
  }
  const std::string_view name = lexer_.peek().text;
  if (lexer_.accept("None")) return literal(none_data());
  if (lexer_.accept("True") || lexer_.accept("False")) return literal(bool_data(name == "True"));
  if (lexer_.accept("CONSTANTS")) return constant();
  if (lexer_.accept("__torch__")) return global(name);
  if (lexer_.accept("torch") || lexer_.accept("ops")) {
    lexer_.expect(".");
    std::string qualified = name == "torch" ? "aten" : std::string(lexer_.take_name());
    if (name == "ops") lexer_.expect(".");
    qualified.append("::").append(lexer_.take_name());
    return call({.kind = Kind::kOperator, .name = std::move(qualified)}, depth);
  }
  if (lexer_.peek_second().text != "(") lexer_.fail("a variable that has been assigned");
  return builtin(lexer_.take_name(), depth);
}

Expr ExpressionParser::number() {
  const bool is_negative = lexer_.accept("-");
  const std::string_view digits = lexer_.peek().text;
  const bool is_integral = digits.find_first_not_of("0123456789") == std::string_view::npos;
  if (is_integral && lexer_.peek_second().text != "j") {
    const auto value = parse_whole<int64_t>(is_negative ? "-" + std::string(digits) : digits);
    if (!value) lexer_.fail("an integer of 64 bits");
    lexer_.take();
    return literal(int_data(*value));
  }
  const double real = is_negative ? -magnitude() : magnitude();
  if (lexer_.accept("j")) return literal(make_data({.kind = Data::Kind::kComplex, .imaginary = real}));
  if (!lexer_.at("+") && !lexer_.at("-")) return literal(float_data(real));
  const double imaginary = lexer_.take().text == "-" ? -magnitude() : magnitude();
  lexer_.expect("j");
  return literal(make_data({.kind = Data::Kind::kComplex, .real = real, .imaginary = imaginary}));
}

double ExpressionParser::magnitude() {
  const auto value = parse_whole<double>(lexer_.peek().text);
  if (!value) lexer_.fail("a number");
  lexer_.take();
  return *value;
}

Expr ExpressionParser::parenthesized(int depth) {
  if (lexer_.accept(")")) return {.kind = Kind::kTuple};
  Expr inner = expressions(depth);
  lexer_.expect(")");
  return inner;
}

Expr ExpressionParser::dict(int depth) {
  Expr result{.kind = Kind::kDict};
  while (!lexer_.accept("}")) {
    result.operands.push_back(expression(depth));
    lexer_.expect(":");
    result.operands.push_back(expression(depth));
    if (!lexer_.at("}")) lexer_.expect(",");
  }
  return result;
}

Expr ExpressionParser::global(std::string_view root) {
  Expr result{.kind = Kind::kGlobal, .name = std::string(root)};
  while (!context_.enums.contains(result.name) && lexer_.peek_second().text != "__new__" && lexer_.accept(".")) {
    result.name.append(".").append(lexer_.take_name());
  }
  return result;
}

Expr ExpressionParser::constant() {
  lexer_.expect(".");
  const std::string_view name = lexer_.peek().text;
  const auto index = name.starts_with('c') ? parse_whole<size_t>(name.substr(1)) : std::nullopt;
  if (!index || *index >= context_.constants.size()) lexer_.fail("one of the file's constants");
  lexer_.take();
  return literal(context_.constants[*index]);
}

Expr ExpressionParser::builtin(std::string_view name, int depth) {
  Expr result{.kind = Kind::kBuiltin, .name = std::string(name)};
  const bool type_comes_first = name == "annotate" || name == "unchecked_cast" || name == "uninitialized";
  if (!type_comes_first && name != "isinstance") return call(std::move(result), depth);
  lexer_.expect("(");
  if (!type_comes_first) {
    result.operands.push_back(expression(depth));
    lexer_.expect(",");
  }
  result.type = std::make_shared<const TypeName>(type(depth));
  if (type_comes_first && name != "uninitialized") {
    lexer_.expect(",");
    result.operands.push_back(expression(depth));
  }
  lexer_.expect(")");
  return result;
}

Expr ExpressionParser::call(Expr call, int depth) {
  lexer_.expect("(");
  while (!lexer_.accept(")")) {
    std::string_view keyword;
    if (lexer_.peek_second().text == "=") {
      keyword = lexer_.take_name();
      lexer_.take();
    }
    call.operands.emplace_back(expression(depth)).keyword = keyword;
    if (!lexer_.at(")")) lexer_.expect(",");
  }
  return call;
}

std::vector<Expr> ExpressionParser::items_until(std::string_view close, int depth) {
  std::vector<Expr> items;
  while (!lexer_.accept(close)) {
    items.push_back(expression(depth));
    if (!lexer_.at(close)) lexer_.expect(",");
  }
  return items;
}

}  // namespace pt2onnx::read
