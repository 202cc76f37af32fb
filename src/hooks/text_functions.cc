#include "hooks/text_functions.h"

#include <algorithm>

#include "hooks/call_site.h"
#include "program/schema.h"

namespace pt2onnx::hooks {
namespace {

using Kind = custom::Argument::Kind;

bool is_default(const custom::Argument& argument, const Data& fallback) {
  if (argument.kind == Kind::kList) {
    const auto matches = [](const custom::Argument& item, const DataPtr& data) { return is_default(item, *data); };
    return std::equal(argument.items.begin(), argument.items.end(), fallback.items.begin(), fallback.items.end(),
                      matches);
  }
  if (!argument.literal || fallback.kind == Data::Kind::kNone) return false;
  if (const auto* text = std::get_if<std::string>(&*argument.literal)) return *text == fallback.text;
  const double number = fallback.kind == Data::Kind::kFloat ? fallback.real : static_cast<double>(fallback.integer);
  const auto* integer = std::get_if<int64_t>(&*argument.literal);
  return (integer ? static_cast<double>(*integer) : std::get<double>(*argument.literal)) == number;
}

void check_can_be_dropped(const custom::Call& call, size_t index) {
  const custom::Argument& argument = call.arguments[index];
  if (argument.kind == Kind::kNone) return;
  if (const Schema* schema = find_schema(call.name, call.overload)) {
    const SchemaArgument& declared = schema->arguments.at(index);
    if (declared.is_placement() || (declared.default_value && is_default(argument, *declared.default_value))) return;
  }
  throw Error(kBadLowering, "the function has no input or attribute for argument {} `{}`", index + 1, argument.name);
}

/// An integer argument may fill an attribute that was declared as a float.
custom::Literal converted_like(const custom::Literal& declared, const custom::Literal& value) {
  const auto* integer = std::get_if<int64_t>(&value);
  if (integer && std::holds_alternative<double>(declared)) return static_cast<double>(*integer);
  const auto* integers = std::get_if<Ints>(&value);
  if (integers && std::holds_alternative<std::vector<double>>(declared)) {
    return std::vector<double>(integers->begin(), integers->end());
  }
  return value;
}

/// One use of a function. Arguments fill its attributes by name, and the others its inputs in order.
class Instance {
 public:
  Instance(const onnx_format::OnnxFunction& function, const custom::Call& call)
      : function_(function), attributes_(function.attributes) {
    for (const std::string& input : function.inputs) inputs_[input] = "";
    size_t next_input = 0;
    size_t next_attribute = 0;
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const custom::Argument& argument = call.arguments[i];
      if (attributes_.contains(argument.name)) {
        set_attribute(argument.name, argument);
      } else if (next_input < function.inputs.size()) {
        inputs_[function.inputs[next_input++]] = argument.value;
      } else if (argument.name.empty() && next_attribute < function.attribute_order.size()) {
        set_attribute(function.attribute_order[next_attribute++], argument);
      } else {
        check_can_be_dropped(call, i);
      }
    }
  }

  custom::Fragment fragment(int opset) const {
    custom::Fragment result{.results = renamed(function_.outputs), .opset = opset};
    for (const onnx_format::OnnxFunction::Step& step : function_.steps) {
      custom::Node& node = result.nodes.emplace_back(step.node);
      node.inputs = renamed(node.inputs);
      for (const auto& [name, source] : step.references) {
        const auto found = attributes_.find(source);
        if (found != attributes_.end() && found->second) {
          node.attributes[name] = converted_like(node.attributes[name], *found->second);
        } else {
          node.attributes.erase(name);
        }
      }
    }
    return result;
  }

 private:
  void set_attribute(const std::string& name, const custom::Argument& argument) {
    if (argument.kind == Kind::kNone) return;
    if (!argument.literal) throw Error(kBadLowering, "`{}` is an attribute, but its argument is not a constant", name);
    attributes_[name] = argument.literal;
  }

  std::vector<std::string> renamed(std::vector<std::string> names) const {
    for (std::string& name : names) {
      if (const auto found = inputs_.find(name); found != inputs_.end()) name = found->second;
    }
    return names;
  }

  const onnx_format::OnnxFunction& function_;
  std::map<std::string, std::optional<custom::Literal>> attributes_;
  std::map<std::string, std::string> inputs_;
};

}  // namespace

custom::Lowering lowering_from(onnx_format::OnnxFunction function) {
  if (function.domain.empty()) {
    throw Error(kBadFile, "the function `{}` has no domain", function.name)
        .help(R"(give it the operator's namespace: <domain: "mylib", opset_import: ["" : 18]>)");
  }
  const auto standard = function.opsets.find("");
  const int opset = standard != function.opsets.end() ? standard->second : 0;
  std::string name = overload_name(function.domain + "::" + function.name, function.overload);
  return {std::move(name), opset, [opset, function = std::move(function)](const custom::Call& call) {
            return Instance(function, call).fragment(opset);
          }};
}

}  // namespace pt2onnx::hooks
