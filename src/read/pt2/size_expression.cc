#include "read/pt2/size_expression.h"

#include <algorithm>
#include <cctype>

#include "read/whole_number.h"

namespace pt2onnx::read {
namespace {

using Kind = SizeExpr::Kind;

constexpr int kDeepest = 100;
constexpr int64_t kLargestPower = 64;  // In terms, once it is written as a product.

struct Unreadable {};

SizeExpr number(int64_t value) { return {.number = value}; }

SizeExpr combine(Kind kind, SizeExpr a, SizeExpr b) {
  SizeExpr result{.kind = kind};
  result.operands.push_back(std::move(a));
  result.operands.push_back(std::move(b));
  return result;
}

SizeExpr negated(SizeExpr x) {
  return x.kind == Kind::kNumber && x.number != INT64_MIN ? number(-x.number)
                                                          : combine(Kind::kMul, number(-1), std::move(x));
}

int64_t term_count(const SizeExpr& x) {
  int64_t count = 1;
  for (const SizeExpr& operand : x.operands) count += term_count(operand);
  return count;
}

SizeExpr power(const SizeExpr& base, const SizeExpr& exponent) {
  if (exponent.kind != Kind::kNumber || exponent.number < 2 || exponent.number > kLargestPower / term_count(base)) {
    throw Unreadable{};
  }
  return {.kind = Kind::kMul, .operands = std::vector<SizeExpr>(exponent.number, base)};
}

SizeExpr apply(std::string_view head, std::vector<SizeExpr> operands) {
  const size_t count = operands.size();
  const auto node = [&](Kind kind) { return SizeExpr{.kind = kind, .operands = std::move(operands)}; };
  if (count == 1 && (head == "Integer" || head == "Identity")) return std::move(operands[0]);
  if (count >= 2 && head == "Add") return node(Kind::kAdd);
  if (count >= 2 && head == "Mul") return node(Kind::kMul);
  if (count >= 2 && head == "Min") return node(Kind::kMin);
  if (count >= 2 && head == "Max") return node(Kind::kMax);
  if (count == 2 && (head == "FloorDiv" || head == "CleanDiv")) return node(Kind::kFloorDiv);
  if (count == 2 && (head == "Mod" || head == "PythonMod")) return node(Kind::kMod);
  if (count == 2 && (head == "Pow" || head == "PowByNatural")) return power(operands[0], operands[1]);
  throw Unreadable{};
}

class SizeParser {
 public:
  explicit SizeParser(std::string_view text) : rest_(text) {}

  SizeExpr whole() {
    SizeExpr result = sum(0);
    if (!rest_.empty()) throw Unreadable{};
    return result;
  }

 private:
  bool accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw Unreadable{};
  }

  std::string_view word() {
    const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string_view taken =
        rest_.substr(0, std::find_if_not(rest_.begin(), rest_.end(), is_part) - rest_.begin());
    if (taken.empty()) throw Unreadable{};
    rest_.remove_prefix(taken.size());
    return taken;
  }

  SizeExpr sum(int depth) {
    SizeExpr result{.kind = Kind::kAdd};
    result.operands.push_back(product(depth));
    for (bool is_plus = accept("+"); is_plus || accept("-"); is_plus = accept("+")) {
      result.operands.push_back(is_plus ? product(depth) : negated(product(depth)));
    }
    return result.operands.size() == 1 ? std::move(result.operands[0]) : std::move(result);
  }

  SizeExpr product(int depth) {
    SizeExpr result = factor(depth + 1);
    while (true) {
      const Kind kind = accept("//") ? Kind::kFloorDiv : accept("*") ? Kind::kMul : Kind::kOther;
      if (kind == Kind::kOther) return result;
      result = combine(kind, std::move(result), factor(++depth));
    }
  }

  SizeExpr factor(int depth) {
    if (depth > kDeepest) throw Unreadable{};
    if (accept("-")) return negated(factor(depth + 1));
    SizeExpr base = atom(depth);
    return accept("**") ? power(base, factor(depth + 1)) : std::move(base);
  }

  SizeExpr atom(int depth) {
    if (accept("(")) {
      SizeExpr inner = sum(depth);
      expect(")");
      return inner;
    }
    const std::string_view name = word();
    if (std::isdigit(static_cast<unsigned char>(name[0])) != 0) return literal(name);
    if (!accept("(")) return symbol(name);
    if (name == "Symbol") return quoted_symbol();
    std::vector<SizeExpr> operands;
    do operands.push_back(sum(depth));
    while (accept(","));
    expect(")");
    return apply(name, std::move(operands));
  }

  static SizeExpr literal(std::string_view digits) {
    const auto value = parse_whole<int64_t>(digits);
    if (!value) throw Unreadable{};
    return number(*value);
  }

  static SizeExpr symbol(std::string_view name) {
    if (name == "oo" || name == "int_oo" || name == "zoo" || name == "nan") throw Unreadable{};
    return {.kind = Kind::kSymbol, .symbol = std::string(name)};
  }

  /// The rest of `Symbol('s0', integer=True)`.
  SizeExpr quoted_symbol() {
    expect("'");
    SizeExpr result = symbol(word());
    rest_.remove_prefix(std::min(rest_.size(), rest_.find(')')));
    expect(")");
    return result;
  }

  std::string_view rest_;
};

}  // namespace

SizeExpr parse_size_expression(std::string_view text) {
  try {
    return SizeParser(text).whole();
  } catch (const Unreadable&) {
    return {.kind = Kind::kOther};
  }
}

}  // namespace pt2onnx::read
