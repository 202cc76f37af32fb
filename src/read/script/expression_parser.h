#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "program/program.h"
#include "read/script/lexer.h"

namespace pt2onnx::read {

/// What the files of one archive share while they are parsed.
struct CodeContext {
  std::vector<DataPtr> constants = {};
  std::set<std::string, std::less<>> enums = {};  // Needed to tell `a.E.MEMBER` from the function `a.b.f`.
  /// By name and by the text after `self`'s type. Each is shifted as if that text were at position 0.
  std::map<std::pair<std::string_view, std::string_view>, Method> methods = {};
  int64_t token_count = 0;
};

/// The variables of the function being parsed. A nested def shares them.
class Scope {
 public:
  int32_t declare(std::string_view name);
  std::optional<int32_t> find(std::string_view name) const;
  std::vector<Variable> take_variables();

 private:
  std::vector<Variable> variables_;
  std::unordered_map<std::string_view, int32_t> indexes_;
};

/// Parses types and expressions. `depth` is how deep the result will lie in the syntax tree.
class ExpressionParser {
 public:
  ExpressionParser(Lexer& lexer, const CodeContext& context, const Scope& scope)
      : lexer_(lexer), context_(context), scope_(scope) {}

  TypeName type(int depth);
  Expr expression(int depth);
  /// One expression, or several with commas, which make a tuple.
  Expr expressions(int depth);

 private:
  Expr atom(int depth);
  Expr named(int depth);
  Expr number();
  double magnitude();
  Expr parenthesized(int depth);
  Expr dict(int depth);
  Expr global(std::string_view root);
  Expr constant();
  Expr builtin(std::string_view name, int depth);
  Expr call(Expr call, int depth);
  std::vector<Expr> items_until(std::string_view close, int depth);
  std::vector<TypeName> types_until(std::string_view close, int depth);

  Lexer& lexer_;
  const CodeContext& context_;
  const Scope& scope_;
};

}  // namespace pt2onnx::read
