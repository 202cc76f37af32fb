#include "hooks/single_node.h"

#include <algorithm>

#include "hooks/call_site.h"
#include "program/schema.h"

namespace pt2onnx::hooks {
namespace {

using Kind = custom::Argument::Kind;

bool is_tensor_parameter(const Schema* schema, size_t index) {
  return schema != nullptr && index < schema->arguments.size() &&
         schema->arguments[index].type.base == SchemaType::Base::kTensor;
}

void add_argument(const custom::Argument& argument, bool wants_tensor, custom::Node& node) {
  if (argument.literal && !wants_tensor) {
    if (argument.name.empty()) {
      throw Error(kBadLowering, "a constant argument cannot become an attribute: TorchScript does not save its name")
          .help("write the lowering as a function in ONNX's text format, or export from Python");
    }
    node.attributes[argument.name] = *argument.literal;
  } else if (argument.kind == Kind::kList && (wants_tensor || !argument.type)) {
    for (const custom::Argument& item : argument.items) node.inputs.push_back(item.value);
  } else if (argument.kind != Kind::kNone || wants_tensor) {
    node.inputs.push_back(argument.value);
  }
}

}  // namespace

custom::Fragment single_node(const std::string& type, const custom::Call& call, size_t result_count) {
  const Schema* schema = find_schema(call.name, call.overload);
  custom::Node node{type};
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    // Without a schema a None may be a tensor, and then has to keep its place.
    const bool wants_tensor = schema ? is_tensor_parameter(schema, i) : call.arguments[i].kind == Kind::kNone;
    add_argument(call.arguments[i], wants_tensor, node);
  }
  for (size_t i = 0; i < result_count; ++i) node.outputs.push_back(fmt::format("%{}", i));
  return {.nodes = {node}, .results = node.outputs};
}

custom::Fragment aten_node(const custom::Call& call, size_t result_count) {
  custom::Fragment fragment = single_node("org.pytorch.aten::ATen", call, result_count);
  constexpr std::string_view kAten = "aten::";
  auto& attributes = fragment.nodes[0].attributes;
  attributes["operator"] = call.name.starts_with(kAten) ? call.name.substr(kAten.size()) : call.name;
  if (!call.overload.empty()) attributes["overload_name"] = call.overload;
  return fragment;
}

custom::Lowering parse_operator_mapping(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string type = equals == std::string::npos ? "" : text.substr(equals + 1);
  if (type.empty() || type.ends_with(':')) {
    throw Error(kBadArgument, "`{}` does not map an operator to a node", text)
        .help("write it as NAMESPACE::OPERATOR=DOMAIN::TYPE, such as mylib::swish=com.example::Swish");
  }
  return {.name = text.substr(0, equals), .lower = [type](const custom::Call& call) {
            const Schema* schema = find_schema(call.name, call.overload);
            const size_t declared = schema != nullptr ? schema->results.size() : 1;
            return single_node(type, call, std::max(call.results.size(), declared));
          }};
}

}  // namespace pt2onnx::hooks
