#include <map>
#include <memory>
#include <utility>

#include "program/schema.h"
#include "support/from_text.h"

namespace pt2onnx::inline program {
namespace {

SchemaType::Base base_named(std::string_view name) {
  using Base = SchemaType::Base;
  static const std::map<std::string_view, Base> kBases = {
      {"Tensor", Base::kTensor},    {"Scalar", Base::kScalar},    {"int", Base::kInt},      {"SymInt", Base::kInt},
      {"Layout", Base::kInt},       {"MemoryFormat", Base::kInt}, {"QScheme", Base::kInt},  {"float", Base::kFloat},
      {"complex", Base::kComplex},  {"bool", Base::kBool},        {"SymBool", Base::kBool}, {"str", Base::kString},
      {"ScalarType", Base::kDType}, {"Device", Base::kDevice},    {"t", Base::kAny},        {"Any", Base::kAny}};
  const auto found = kBases.find(name);
  return found == kBases.end() ? Base::kObject : found->second;
}

class SchemaParser {
 public:
  explicit SchemaParser(std::string_view text) : text_(text), rest_(text) {}

  Schema schema() {
    const std::string_view name = until("(");
    const size_t dot = name.find('.');
    Schema result{.name = std::string(name.substr(0, dot)),
                  .overload = std::string(dot == std::string_view::npos ? "" : name.substr(dot + 1))};
    result.arguments = arguments();
    expect("->");
    result.results = next_is("(") ? arguments() : std::vector{argument()};
    result.text = text_;
    ensure(rest_.empty(), "cannot parse the schema {}", text_);
    return result;
  }

 private:
  std::vector<SchemaArgument> arguments() {
    std::vector<SchemaArgument> result;
    bool is_keyword_only = false;
    expect("(");
    while (!accept(")")) {
      if (accept("*")) {
        is_keyword_only = true;
      } else {
        result.push_back(argument());
        result.back().is_keyword_only = is_keyword_only;
      }
      if (!next_is(")")) expect(",");
    }
    return result;
  }

  SchemaArgument argument() {
    SchemaArgument result;
    result.type.base = base_named(word());
    while (type_suffix(result)) {
    }
    result.name = word();
    if (accept("=")) result.default_value = literal();
    return result;
  }

  bool type_suffix(SchemaArgument& argument) {
    SchemaType& type = argument.type;
    if (accept("(")) {
      argument.is_aliased = true;
      argument.is_written |= until(")").find('!') != std::string_view::npos;
      expect(")");
    } else if (accept("[")) {
      type.is_list = true;
      type.has_optional_items = std::exchange(type.is_optional, false);
      if (!next_is("]")) type.repeat = literal().integer;
      expect("]");
    } else if (accept("?")) {
      type.is_optional = true;
    } else {
      return false;
    }
    return true;
  }

  Data literal() {
    if (accept("None")) return {};
    if (accept("True")) return {.kind = Data::Kind::kBool, .integer = 1};
    if (accept("False")) return {.kind = Data::Kind::kBool};
    if (accept("\"")) {
      Data text{.kind = Data::Kind::kString, .text = std::string(until("\""))};
      expect("\"");
      return text;
    }
    if (!accept("[")) return number(until(",)]"));
    Data list{.kind = Data::Kind::kList};
    while (!accept("]")) {
      list.items.push_back(std::make_shared<Data>(literal()));
      if (!next_is("]")) expect(",");
    }
    return list;
  }

  Data number(std::string_view digits) const {
    const char* end = digits.data() + digits.size();
    Data result{.kind = Data::Kind::kInt};
    if (from_text(digits.data(), end, result.integer).ptr == end) return result;
    result = {.kind = Data::Kind::kFloat};
    ensure(from_text(digits.data(), end, result.real).ptr == end, "cannot parse the schema {}", text_);
    return result;
  }

  void skip_spaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }
  bool next_is(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }
  bool accept(std::string_view token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) { ensure(accept(token), "expected `{}` in the schema {}", token, text_); }
  std::string_view until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view word() {
    skip_spaces();
    return until(" ()[]?,=");
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Schema parse_schema(std::string_view text) {
  const size_t tag = text.find(" #pointwise");
  Schema schema = SchemaParser(text.substr(0, tag)).schema();
  schema.is_pointwise = tag != std::string_view::npos;
  return schema;
}

}  // namespace pt2onnx::inline program
