#include "graph/checks/placement.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "graph/ops.h"

namespace pt2onnx::inline graph {
namespace {

bool is_few(Value value) { return !value || (!value.is_sequence() && known_le(value.numel(), 16)); }

/// Arithmetic on sizes need not wait for a check, unless it divides.
bool may_fail(const Node& node) {
  if (node.op == Op::kShape || node.op == Op::kCheck || node.inputs.empty()) return false;
  if (node.op == Op::kDiv || node.op == Op::kMod) return node.input(1).constant() == nullptr || !is_few(node.input(0));
  const auto is_small = [](Value value) { return !value || (is_few(value) && is_static(value.shape())); };
  return !node.blocks.empty() || !std::all_of(node.inputs.begin(), node.inputs.end(), is_small) ||
         !std::all_of(node.outputs.begin(), node.outputs.end(), is_small);
}

/// Sees the nodes in an order in which each check comes right after what it needs.
class Gates {
 public:
  void visit(Node& node) {
    if (node.op == Op::kCheck) {
      tokens_[node.scope] = node.output();
      return;
    }
    const Value token = tokens_[node.scope];
    if (!token) return;
    const auto waits = [&](Value input) { return has_waited(input, token); };
    if (std::none_of(node.inputs.begin(), node.inputs.end(), waits)) {
      const auto input = std::find_if(node.inputs.begin(), node.inputs.end(), [](Value value) {
        return value && !value.is_sequence() && value.node().op != Op::kWeight;
      });
      if (!may_fail(node) || input == node.inputs.end()) return;
      const BlockScope scope(node.scope);
      const LocationScope place(*node.location);
      *input = after(*input, token);
    }
    waited_[&node] = token;
  }

  /// The same value, but not before the token.
  Value after(Value value, Value token) {
    if (has_waited(value, token) || value.is_sequence()) return value;
    Value& gated = gated_[{&value.data(), &token.data()}];
    if (gated) return gated;
    const Value zero = cast(value.rank() == 0 ? squeeze(token, {0}) : token, value.dtype());
    gated = value.dtype() == DType::kBool ? value | zero : value - zero;
    if (value.contents() != nullptr) gated.data().contents = *value.contents();
    waited_[&gated.node()] = token;
    return gated;
  }

 private:
  bool has_waited(Value value, Value token) const {
    const auto found = value ? waited_.find(&value.node()) : waited_.end();
    return found != waited_.end() && found->second == token;
  }

  std::unordered_map<const Block*, Value> tokens_;
  std::unordered_map<const Node*, Value> waited_;
  std::map<std::pair<const ValueData*, const ValueData*>, Value> gated_;
};

std::string check_name(const Node& node, const Location& where) {
  std::string name = fmt::format("pt2onnx check: {}", node.get_string("condition"));
  if (where.file.empty()) return name;
  return fmt::format("{} ({}:{})", name, where.file.substr(where.file.find_last_of("/\\") + 1), where.line);
}

}  // namespace

void place_checks() {
  Builder& builder = Builder::current();
  Graph& graph = builder.graph();
  if (graph.output_names.empty() || !graph.output_names.front().empty()) return;
  builder.expand_sizes();
  Gates gates;
  for (Node* node : schedule(graph)) gates.visit(*node);
  Values& outputs = graph.main().outputs;
  const Value token = outputs.front();
  outputs.erase(outputs.begin());
  graph.output_names.erase(graph.output_names.begin());
  if (token.constant() != nullptr) return;
  for (Value& output : outputs) output = gates.after(output, token);
}

void name_checks(FunctionRef<Location(const Location&)> locate) {
  Graph& graph = Builder::current().graph();
  if (!graph.any_node([](const Node& node) { return node.op == Op::kCheck || node.op == Op::kHidden; })) return;
  std::map<std::string, int> uses;
  for (Node* node : schedule(graph)) {
    if (node->op == Op::kHidden) node->output().data().replacement = node->input(0);
    if (node->op != Op::kCheck || node->find("condition") == nullptr) continue;
    const std::string name = check_name(*node, locate(*node->location));
    const int count = ++uses[name];  // ONNX Runtime refuses two nodes of one name.
    node->set(Attribute::of("name", count == 1 ? name : fmt::format("{} #{}", name, count)));
  }
}

}  // namespace pt2onnx::inline graph
