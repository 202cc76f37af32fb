#include "target/form.h"

#include <algorithm>
#include <cctype>
#include <sstream>
#include <unordered_set>

#include "graph/graph.h"
#include "onnx/schemas.h"
#include "support/from_text.h"
#include "support/nearest.h"
#include "target/profile.h"

namespace pt2onnx::inline target {
namespace {

using FormTest = OperatorForm::Test;
using Subject = FormTest::Subject;

constexpr std::pair<std::string_view, Subject> kProperties[] = {
    {"rank", Subject::kRank},    {"size", Subject::kSize},     {"dtype", Subject::kDtype},
    {"values", Subject::kValue}, {"source", Subject::kSource}, {"uses", Subject::kUses}};

/// The graph has the attributes of the pinned opset, whichever one is written.
void require_attribute(const std::string& op_type, const std::string& name) {
  std::vector<std::string> names;
  if (const onnx_format::OnnxSchema* schema = onnx_format::find_onnx_schema(op_type, kPinnedOpset)) {
    for (const onnx_format::OnnxSchema::AttributeInfo& attribute : schema->attributes) names.push_back(attribute.name);
  }
  if (std::find(names.begin(), names.end(), name) != names.end()) return;
  names.insert(names.end(), {"rank", "size", "dtype", "outputs", "input0"});
  throw Error(kBadArgument, "{} has no `{}` to test", op_type, name)
      .help("the nearest are {}", nearest_names(name, names));
}

void read_subject(std::string_view text, FormTest& test) {
  std::string_view property = text;
  if (text.starts_with("output.")) {
    test.port = FormTest::kOutput;
    property = text.substr(7);
  } else if (text.starts_with("input") && text.size() > 5 && std::isdigit(static_cast<unsigned char>(text[5])) != 0) {
    test.port = text[5] - '0';
    if (text.size() == 6) test.subject = Subject::kOrigin;
    property = text.size() > 6 && text[6] == '.' ? text.substr(7) : "";
  }
  for (const auto& [name, subject] : kProperties) {
    if (property == name) test.subject = subject;
  }
  if (text == "outputs") test.subject = Subject::kOutputCount;
  if (test.subject == Subject::kAttribute) test.attribute = text;
}

FormTest read_test(const std::string& op_type, const std::string& text) {
  const size_t at = text.find_first_of("=!<>");
  const size_t value_at = at == std::string::npos ? text.size() : at + (text.compare(at, 2, "!=") == 0 ? 2 : 1);
  if (at == 0 || value_at == text.size() || text[value_at] == '=' || (text[at] == '!' && value_at == at + 1)) {
    throw Error(kBadArgument, "`{}` is no test", text)
        .help("write a name, one of = != < >, and a value, without spaces");
  }
  FormTest test{.relation = text[at], .word = text.substr(value_at)};
  read_subject(std::string_view(text).substr(0, at), test);
  const char* const last = test.word.data() + test.word.size();
  bool is_valid = from_text(test.word.data(), last, test.number).ptr == last;
  const bool is_equality = test.relation == '=' || test.relation == '!';
  if (test.subject == Subject::kAttribute) {
    require_attribute(op_type, test.attribute);
    is_valid =
        is_valid || (is_equality &&
                     is_attribute_name(test.attribute, kAttributeNames[static_cast<size_t>(AttributeKind::kString)]));
  } else if (test.subject == Subject::kDtype) {
    const std::optional<DType> dtype = dtype_named(test.word);
    is_valid = is_equality && dtype;
    if (dtype) test.word = to_string(*dtype);
  } else if (test.subject == Subject::kSource) {
    require_onnx_operator(test.word);
    is_valid = is_equality;
  } else if (test.subject == Subject::kOrigin) {
    is_valid = is_equality &&
               (test.word == "constant" || test.word == "fixed" || test.word == "computed" || test.word == "absent");
  }
  if (!is_valid) throw Error(kBadArgument, "`{}` compares with a value of the wrong kind", text);
  return test;
}

bool holds_of_word(const FormTest& test, std::string_view word) {
  return (word == test.word) == (test.relation == '=');
}

bool holds_of_number(const FormTest& test, double number) {
  if (test.relation == '<' || test.relation == '>')
    return test.relation == '<' ? number < test.number : number > test.number;
  return (number == test.number) == (test.relation == '=');
}

template <typename Numbers>
bool holds_of_any(const FormTest& test, const Numbers& numbers) {
  return std::any_of(numbers.begin(), numbers.end(),
                     [&](auto x) { return holds_of_number(test, static_cast<double>(x)); });
}

bool holds_of_attribute(const FormTest& test, const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name != test.attribute) continue;
    const auto is_word = [&](const std::string& word) { return holds_of_word(test, word); };
    return holds_of_any(test, attribute.ints) || holds_of_any(test, attribute.floats) ||
           std::any_of(attribute.strings.begin(), attribute.strings.end(), is_word);
  }
  return false;
}

/// Whether no input reaches the value, so that a runtime may compute it as it loads the file.
bool is_fixed(Value value) {
  constexpr size_t kMostSearched = 512;
  std::unordered_set<const Node*> seen;
  for (Values pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!next || !seen.insert(&next.node()).second) continue;
    if (next.node().op == Op::kInput || !next.node().blocks.empty() || seen.size() > kMostSearched) return false;
    pending.insert(pending.end(), next.node().inputs.rbegin(), next.node().inputs.rend());
  }
  return true;
}

bool passes(const FormTest& test, const Node& node) {
  constexpr int64_t kMostScanned = 1 << 16;
  if (test.subject == Subject::kAttribute) return holds_of_attribute(test, node);
  if (test.subject == Subject::kOutputCount) {
    const auto is_used = [](Value output) { return output && output.data().uses > 0; };
    const auto last = std::find_if(node.outputs.rbegin(), node.outputs.rend(), is_used);
    return holds_of_number(test, static_cast<double>(node.outputs.rend() - last));
  }
  const Value value = test.port == FormTest::kOutput ? node.output() : node.input(static_cast<size_t>(test.port));
  if (test.subject == Subject::kOrigin) {
    if (test.word == "fixed") return holds_of_word(test, value && is_fixed(value) ? "fixed" : "");
    return holds_of_word(test, !value ? "absent" : value.node().op == Op::kWeight ? "constant" : "computed");
  }
  if (!value) return false;
  if (test.subject == Subject::kDtype) return holds_of_word(test, to_string(value.dtype()));
  if (test.subject == Subject::kSource) return holds_of_word(test, value.node().op_type());
  if (test.subject == Subject::kUses) return holds_of_number(test, static_cast<double>(value.data().uses));
  if (test.subject == Subject::kRank) return holds_of_number(test, static_cast<double>(value.rank()));
  if (test.subject == Subject::kSize) {
    return value.numel().is_static() && holds_of_number(test, static_cast<double>(value.numel().value()));
  }
  const Constant* tensor = value.constant();
  return tensor != nullptr && tensor->numel() <= kMostScanned && holds_of_any(test, tensor->doubles());
}

}  // namespace

void require_onnx_operator(const std::string& name) {
  for (int opset = onnx_format::newest_opset(); opset >= kOldestOpset; --opset) {
    if (onnx_format::find_onnx_schema(name, opset) != nullptr) return;
  }
  std::vector<std::string> names;
  for (int op = 0; op < static_cast<int>(Op::kInput); ++op) names.emplace_back(to_string(static_cast<Op>(op)));
  throw Error(kBadArgument, "`{}` is not an ONNX operator", name)
      .help("the nearest are {}", nearest_names(name, names));
}

OperatorForm::OperatorForm(std::string_view text) {
  std::istringstream words{std::string(text)};
  words >> op_type_;
  if (op_type_ != "*") require_onnx_operator(op_type_);
  for (std::string word; words >> word;) {
    tests_.push_back(read_test(op_type_, word));
    tests_text_ += (tests_.size() == 1 ? " with " : " and ") + word;
  }
  if (op_type_ == "*" && tests_.empty()) throw Error(kBadArgument, "`*` needs a test, such as `* rank>4`");
}

bool OperatorForm::matches(const Node& node) const {
  return (op_type_ == "*" || op_type_ == node.op_type()) &&
         std::all_of(tests_.begin(), tests_.end(), [&](const Test& test) { return passes(test, node); });
}

std::string OperatorForm::describe(const Node& node) const { return std::string(node.op_type()) + tests_text_; }

}  // namespace pt2onnx::inline target
