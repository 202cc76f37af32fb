#include "read/pt2/guards.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "read/saved_data.h"
#include "read/whole_number.h"
#include "support/from_text.h"

namespace pt2onnx::read {
namespace {

struct UnreadableGuard {};

struct Infix {
  std::string_view token;
  std::string_view name;
  int level;
};

constexpr int kNotLevel = 2;
constexpr int kSignLevel = 10;
/// Of the tree, which is also that of the recursion.
constexpr int kDeepestGuard = 200;

/// A token stands before those that it begins with.
constexpr std::array<Infix, 20> kInfixes = {
    {{"or", "or_", 0},  {"and", "and_", 1}, {"<<", "lshift", 7},   {">>", "rshift", 7}, {"==", "eq", 3},
     {"!=", "ne", 3},   {"<=", "le", 3},    {">=", "ge", 3},       {"<", "lt", 3},      {">", "gt", 3},
     {"|", "or_", 4},   {"^", "xor", 5},    {"&", "and_", 6},      {"+", "add", 8},     {"-", "sub", 8},
     {"**", "pow", 11}, {"*", "mul", 9},    {"//", "floordiv", 9}, {"/", "truediv", 9}, {"%", "mod", 9}}};

Expr applied(std::string_view name, std::vector<Expr> operands) {
  return {.kind = Expr::Kind::kOperator, .name = fmt::format("operator::{}", name), .operands = std::move(operands)};
}

Expr applied(std::string_view name, Expr a, Expr b) {
  std::vector<Expr> operands;
  operands.push_back(std::move(a));
  operands.push_back(std::move(b));
  return applied(name, std::move(operands));
}

class GuardParser {
 public:
  GuardParser(std::string_view text, InputAtPath input_at) : rest_(text), input_at_(input_at) {}

  Expr whole() {
    Expr result = choice(0);
    if (!starts("") || !rest_.empty()) throw UnreadableGuard{};
    return result;
  }

 private:
  bool starts(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    if (!starts(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void need(std::string_view token) {
    if (!take(token)) throw UnreadableGuard{};
  }

  std::string_view take_while(bool (*is_part)(unsigned char)) {
    const std::string_view taken =
        rest_.substr(0, std::find_if_not(rest_.begin(), rest_.end(), is_part) - rest_.begin());
    if (taken.empty()) throw UnreadableGuard{};
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view name() {
    return take_while([](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; });
  }

  Expr choice(int depth) {
    Expr yes = infix(0, depth + 1);
    if (!take("if ")) return yes;
    Expr result = applied("sym_ite", infix(0, depth + 1), std::move(yes));
    need("else ");
    result.operands.push_back(choice(depth + 1));
    return result;
  }

  Expr infix(int least, int depth) {
    if (depth > kDeepestGuard) throw UnreadableGuard{};
    Expr left = take("not ") ? applied("not_", {infix(kNotLevel, depth + 1)})
                : take("-")  ? applied("neg", {infix(kSignLevel, depth + 1)})
                             : primary(depth);
    while (true) {
      const auto* next =
          std::find_if(kInfixes.begin(), kInfixes.end(), [&](const Infix& i) { return starts(i.token); });
      if (next == kInfixes.end() || next->level < least) return left;
      need(next->token);
      left = applied(next->name, std::move(left), infix(std::min(next->level + 1, kSignLevel), ++depth));
    }
  }

  Expr primary(int depth) {
    if (take("(")) {
      Expr inner = choice(depth);
      need(")");
      return inner;
    }
    if (starts("L[")) return property(depth);
    if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_.front())) != 0) return number();
    if (!take("math.")) take("torch.");
    const std::string_view word = name();
    if (word == "True" || word == "False") return {.literal = bool_data(word == "True")};
    if (word == "inf") return {.literal = float_data(INFINITY)};
    need("(");
    Expr result = choice(depth);
    if (!starts(",")) result = applied(word, {std::move(result)});
    while (take(",")) result = applied(word, std::move(result), choice(++depth));
    need(")");
    return result;
  }

  Expr number() {
    double real = 0;
    const auto [end, error] = from_text(rest_.data(), rest_.data() + rest_.size(), real);
    if (error != std::errc()) throw UnreadableGuard{};
    const std::optional<int64_t> whole = parse_whole<int64_t>(rest_.substr(0, end - rest_.data()));
    rest_.remove_prefix(end - rest_.data());
    return {.literal = whole ? int_data(*whole) : float_data(real)};
  }

  std::string step() {
    if (take(".")) return std::string(name());
    need("[");
    const std::string key(take_while([](unsigned char c) { return c != ']'; }));
    need("]");
    return key.size() >= 2 && (key.front() == '\'' || key.front() == '"') ? key.substr(1, key.size() - 2) : key;
  }

  Expr property(int depth) {
    need("L");
    std::vector<std::string> path;
    while (starts("[") || starts(".")) path.push_back(step());
    const bool is_call = take("()");
    const std::string method = is_call ? path.back() : "";
    if (is_call) path.pop_back();
    std::optional<Expr> input = input_at_(path);
    if (!input) throw UnreadableGuard{};
    if (!is_call) return *std::move(input);
    Expr result = applied(method, {*std::move(input)});
    if (!take("[")) return result;
    result.operands.push_back(choice(depth));
    need("]");
    return result;
  }

  std::string_view rest_;
  InputAtPath input_at_;
};

}  // namespace

std::optional<Expr> parse_guard(std::string_view text, InputAtPath input_at) {
  try {
    return GuardParser(text, input_at).whole();
  } catch (const UnreadableGuard&) {
    return std::nullopt;
  }
}

}  // namespace pt2onnx::read
