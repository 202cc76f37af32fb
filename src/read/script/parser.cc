#include "read/script/parser.h"

#include <utility>

#include "read/limits.h"

namespace pt2onnx::read {
namespace {

/// What the methods of different classes can have in common: from the end of `def name(self: Class` to that of the
/// last line indented under it. Empty if the method starts otherwise.
std::string_view text_after_self(std::string_view text, int indent) {
  constexpr std::string_view kSelf = "(self: ";
  const size_t open = std::min(text.find_first_of("(\n"), text.size());
  const size_t start = text.find_first_of(",)[(\n", open + 1);
  if (!text.substr(open).starts_with(kSelf) || start == text.npos) return text.substr(0, 0);
  size_t end = text.find('\n', start);
  while (end != text.npos) {
    const size_t next = text.find_first_not_of(' ', end + 1);
    if (next == text.npos || next - end - 1 <= static_cast<size_t>(indent)) break;
    end = text.find('\n', next);
  }
  return text[start] == ',' || text[start] == ')' ? text.substr(start, end - start) : text.substr(0, 0);
}

/// Parses statements and definitions. After each, `indent_` is that of the line that follows.
class Parser {
 public:
  Parser(const CodeFile& file, CodeContext& context, ScriptModule& module)
      : file_(file),
        context_(context),
        module_(module),
        lexer_(file.entry, file.text, context.token_count),
        parser_(lexer_, context, scope_) {}

  void parse() {
    if (lexer_.peek().kind == Token::Kind::kNewline) end_line();
    while (lexer_.peek().kind != Token::Kind::kEnd) {
      if (lexer_.accept("class")) {
        Class parsed = class_definition();
        module_.classes.emplace(std::string(parsed.name), std::move(parsed));
      } else {
        Function parsed = outer_function();
        parsed.name = qualified(parsed.name);
        module_.functions.emplace(std::string(parsed.name), std::move(parsed));
      }
    }
  }

 private:
  std::string qualified(std::string_view name) const { return fmt::format("{}.{}", file_.package, name); }

  void end_line() {
    const Token::Kind kind = lexer_.peek().kind;
    if (kind != Token::Kind::kNewline && kind != Token::Kind::kEnd) lexer_.fail("the end of the line");
    line_end_ = lexer_.peek().offset;
    indent_ = lexer_.take().indent;
  }

  /// Takes the colon that ends a header, then calls `item` for each line that is indented under it.
  template <typename Item>
  void indented(Item item) {
    const int outer = indent_;
    lexer_.expect(":");
    end_line();
    const int inner = indent_;
    while (indent_ > outer) {
      if (indent_ != inner) lexer_.fail("the indentation of the line before");
      if (lexer_.accept("pass")) {
        end_line();
      } else {
        item();
      }
    }
  }

  Class class_definition() {
    Class result{.name = qualified(lexer_.take_name())};
    if (lexer_.accept("(")) {
      const std::string_view base = lexer_.take_name();
      if (base == "Module") result.kind = Class::Kind::kModule;
      if (base == "NamedTuple") result.kind = Class::Kind::kNamedTuple;
      if (base == "Enum") result.kind = Class::Kind::kEnum;
      lexer_.expect(")");
    }
    indented([&] {
      if (!lexer_.at("def")) return class_field(result);
      const std::string_view name = lexer_.peek_second().text;
      result.methods.emplace(name, method());
    });
    return result;
  }

  Method method() {
    const std::string_view name = lexer_.peek_second().text;
    const std::string_view text = text_after_self(file_.text.substr(lexer_.peek().offset), indent_);
    const auto start = static_cast<int32_t>(text.data() - file_.text.data());
    const int32_t position = file_.first_position + start;
    if (const auto found = context_.methods.find({name, text}); found != context_.methods.end()) {
      lexer_.jump_to(start + text.size());
      end_line();
      return {found->second.function, found->second.position_shift + position};
    }
    const auto function = std::make_shared<const Function>(outer_function());
    // Odd layout could make the method end elsewhere than its indentation suggests.
    const bool is_whole = !text.empty() && line_end_ == start + text.size();
    if (is_whole) context_.methods.try_emplace({name, text}, Method{function, -position});
    return {function};
  }

  void class_field(Class& owner) {
    const size_t start = lexer_.peek().offset;
    std::string name(lexer_.take_name());
    if (name == "__annotations__" || name == "__parameters__" || name == "__buffers__") {
      // Nothing needs these lines, and PyTorch does not escape the names in them.
      lexer_.jump_to(std::min(file_.text.find('\n', start), file_.text.size()));
    } else if (lexer_.accept(":")) {
      TypeName type = parser_.type(0);
      if (owner.kind == Class::Kind::kNamedTuple) owner.fields.emplace_back(name, std::move(type));
      if (lexer_.accept("=")) owner.constants.emplace(std::move(name), parser_.expression(0));
    } else {
      lexer_.expect("=");
      if (name == "__forward_pre_hooks__") {
        owner.pre_hooks = string_list();
      } else if (name == "__forward_hooks__") {
        owner.hooks = string_list();
      } else {
        owner.constants.emplace(std::move(name), parser_.expression(0));
      }
    }
    end_line();
  }

  std::vector<std::string> string_list() {
    std::vector<std::string> strings;
    lexer_.expect("[");
    while (!lexer_.accept("]")) {
      strings.push_back(lexer_.take_string());
      if (!lexer_.at("]")) lexer_.expect(",");
    }
    return strings;
  }

  Function outer_function() {
    Function result = function(0);
    result.variables = scope_.take_variables();
    return result;
  }

  Function function(int depth) {
    lexer_.expect("def");
    Function result{.name = std::string(lexer_.take_name()), .result = {.literal = std::make_shared<const Data>()}};
    lexer_.expect("(");
    while (!lexer_.accept(")")) {
      if (!lexer_.accept("*")) result.parameters.push_back(parameter(depth));
      if (!lexer_.at(")")) lexer_.expect(",");
    }
    if (lexer_.accept("->")) parser_.type(depth);
    bool has_returned = false;
    indented([&] {
      if (has_returned) lexer_.fail("the end of the function");
      has_returned = lexer_.at("return");
      if (has_returned) return return_statement(result, depth);
      result.body.push_back(statement(depth + 1));
    });
    return result;
  }

  /// A result that computes something becomes a statement, so that errors in it have a position.
  void return_statement(Function& function, int depth) {
    const int32_t start = position();
    const std::string_view keyword = lexer_.take().text;
    function.result = parser_.expressions(depth);
    end_line();
    if (function.result.kind == Expr::Kind::kVariable || function.result.kind == Expr::Kind::kLiteral) return;
    const Expr variable = declared(keyword);
    function.body.push_back(
        {.targets = {variable}, .value = std::exchange(function.result, variable), .position = start});
  }

  Parameter parameter(int depth) {
    const std::string_view name = lexer_.take_name();
    Parameter result{.name = std::string(name), .variable = scope_.declare(name)};
    if (lexer_.accept(":")) result.type = parser_.type(depth);
    if (lexer_.accept("=")) result.default_value = parser_.expression(depth);
    return result;
  }

  int32_t position() const { return file_.first_position + static_cast<int32_t>(lexer_.peek().offset); }
  Expr declared(std::string_view name) { return {.kind = Expr::Kind::kVariable, .variable = scope_.declare(name)}; }

  std::vector<Statement> block(int depth) {
    std::vector<Statement> statements;
    indented([&] { statements.push_back(statement(depth + 1)); });
    return statements;
  }

  Statement statement(int depth) {
    kCodeNesting.check(depth);
    Statement result{.position = position()};
    if (lexer_.accept("if")) {
      conditional(result, depth);
    } else if (lexer_.accept("for")) {
      counted_loop(result, depth);
    } else if (lexer_.at("while") || lexer_.at("with")) {
      result.kind = lexer_.take().text == "with" ? Statement::Kind::kWith : Statement::Kind::kWhile;
      result.value = parser_.expression(depth);
      if (lexer_.accept("as")) result.targets = {declared(lexer_.take_name())};
      result.body = block(depth);
    } else if (lexer_.at("def")) {
      result.kind = Statement::Kind::kDefine;
      result.targets = {declared(lexer_.peek_second().text)};
      result.value = {.kind = Expr::Kind::kSubgraph, .function = std::make_shared<const Function>(function(depth))};
    } else {
      simple_statement(result, depth);
      end_line();
    }
    return result;
  }

  void conditional(Statement& result, int depth) {
    const int own_indent = indent_;
    result.kind = Statement::Kind::kIf;
    result.value = parser_.expression(depth);
    result.body = block(depth);
    if (indent_ == own_indent && lexer_.accept("else")) result.otherwise = block(depth);
  }

  void counted_loop(Statement& result, int depth) {
    result.kind = Statement::Kind::kFor;
    result.targets = {declared(lexer_.take_name())};
    lexer_.expect("in");
    lexer_.expect("range");
    lexer_.expect("(");
    result.value = parser_.expression(depth);
    lexer_.expect(")");
    result.body = block(depth);
  }

  void simple_statement(Statement& result, int depth) {
    const std::string_view second = lexer_.peek_second().text;
    if (second == "=" || second == "," || second == ":") return assignment(result, depth);
    result.value = parser_.expression(depth);
    if (result.value.kind != Expr::Kind::kAttribute || !lexer_.accept("=")) return;
    module_.assigned_attributes.insert(result.value.name);
    result.targets.push_back(std::move(result.value));
    result.value = parser_.expressions(depth);
  }

  void assignment(Statement& result, int depth) {
    std::vector<std::string_view> names = {lexer_.take_name()};
    while (lexer_.accept(",")) {
      result.kind = Statement::Kind::kUnpack;
      if (!lexer_.at("=")) names.push_back(lexer_.take_name());
    }
    const auto type = lexer_.accept(":") ? std::make_shared<const TypeName>(parser_.type(depth)) : nullptr;
    lexer_.expect("=");
    result.value = parser_.expressions(depth);
    if (type) {
      result.value = {
          .kind = Expr::Kind::kBuiltin, .name = "annotate", .operands = {std::move(result.value)}, .type = type};
    }
    for (const std::string_view name : names) result.targets.push_back(declared(name));
  }

  const CodeFile& file_;
  CodeContext& context_;
  ScriptModule& module_;
  Lexer lexer_;
  Scope scope_;
  ExpressionParser parser_;
  int indent_ = 0;
  size_t line_end_ = 0;  // The offset at which the last line ended.
};

}  // namespace

void declare_enums(const CodeFile& file, CodeContext& context) {
  constexpr std::string_view kHeaderEnd = "(Enum):\n";
  std::string_view rest = file.text;
  for (size_t end = rest.find(kHeaderEnd); end != rest.npos; end = rest.find(kHeaderEnd)) {
    const std::string_view before = rest.substr(0, end);
    context.enums.insert(fmt::format("{}.{}", file.package, before.substr(before.rfind(' ') + 1)));
    kCodeTokens.check(++context.token_count);
    rest.remove_prefix(end + kHeaderEnd.size());
  }
}

void parse_code(const CodeFile& file, CodeContext& context, ScriptModule& module) {
  Parser(file, context, module).parse();
}

}  // namespace pt2onnx::read
