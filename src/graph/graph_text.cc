// A graph as text.

#include <fmt/format.h>

#include <unordered_map>

#include "graph/graph.h"

namespace pt2onnx::inline graph {
namespace {

std::string text_of(const Attribute& attribute) {
  const std::string items = fmt::format("{}{}{}", fmt::join(attribute.ints, ","), fmt::join(attribute.floats, ","),
                                        fmt::join(attribute.strings, ","));
  const bool is_list = attribute.kind >= Attribute::Kind::kInts;
  return attribute.name + "=" + (is_list ? "[" + items + "]" : items);
}

std::string text_of(const Constant& tensor) {
  constexpr int64_t kMostShown = 8;
  if (tensor.numel() > kMostShown) return fmt::format("{}{}", tensor.dtype(), to_shape(tensor.sizes()));
  const std::string items = is_integer(tensor.dtype()) ? fmt::format("{}", fmt::join(tensor.ints(), ","))
                                                       : fmt::format("{:g}", fmt::join(tensor.doubles(), ","));
  return tensor.sizes().empty() ? items : "{" + items + "}";
}

class Printer {
 public:
  std::string print(const Block& block, const std::string& indent) {
    std::string text = fmt::format("({}) {{\n", declare(block.inputs));
    for (const Node* node : block.nodes) text += print(*node, indent + "  ");
    return text + fmt::format("{0}  return {1}\n{0}}}", indent, names(block.outputs));
  }

 private:
  std::string print(const Node& node, const std::string& indent) {
    std::vector<std::string> details;
    details.reserve(node.attributes.size() + 1);
    for (const Attribute& attribute : node.attributes) details.push_back(text_of(attribute));
    if (node.op == Op::kSizes) details.push_back(to_string(*node.output().contents()));
    std::string text = indent + declare(node.outputs) + " = " + std::string(node.op_type());
    if (!details.empty()) text += fmt::format("<{}>", fmt::join(details, ", "));
    text += "(" + names(node.inputs) + ")";
    for (const Block* block : node.blocks) text += " " + print(*block, indent);
    return text + (node.location->module_path.empty() ? "" : "  # " + node.location->module_path) + "\n";
  }

  std::string name(Value value) {
    if (!value) return "_";
    if (!value.data().name.empty()) return value.data().name;
    if (const auto& weight = value.node().weight) return text_of(*weight);
    return fmt::format("%{}", numbers_.emplace(&value.data(), numbers_.size()).first->second);
  }

  std::string names(const Values& values) {
    std::string text;
    for (const Value value : values) text += (text.empty() ? "" : ", ") + name(value);
    return text;
  }

  std::string declare(const Values& values) {
    std::string text;
    for (const Value value : values) {
      if (value) text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", name(value), value.type());
    }
    return text;
  }

  std::unordered_map<const ValueData*, size_t> numbers_;
};

}  // namespace

std::string to_string(Graph& graph) {
  schedule(graph);
  return "graph" + Printer().print(graph.main(), "");
}

}  // namespace pt2onnx::inline graph
