#include <map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "optimize/fusion/fusion.h"
#include "optimize/match.h"
#include "tensor/views.h"

namespace pt2onnx::optimize {
namespace {

bool is_projection(const Node& node) {
  if (node.op != Op::kMatMul || node.input(0).rank() < 2) return false;
  const Value weight = node.input(1);
  return weight.rank() == 2 && is_floating(weight.dtype()) && foldable(weight) && has_one_use(weight) &&
         !weight.data().name.empty() && !weight.known_empty();
}

/// The rows are joined as the model stores them, which keeps reading them sequential.
Value packed_weight(const std::vector<Node*>& layers) {
  std::vector<Constant> parts;
  for (const Node* layer : layers) parts.push_back(transposed(*layer->input(1).constant(), {1, 0}));
  return Builder::current().add_weight(layers.front()->input(1).data().name + ".packed",
                                       transposed(concatenated(parts, 0), {1, 0}));
}

bool keeps_a_cache(const Graph& graph) {
  return graph.any_node([](const Node& node) {
    return node.op == Op::kConcat && node.output().data().uses > 0 && node.output().rank() == 4 &&
           node.input(0).node().op == Op::kInput;
  });
}

}  // namespace

void pack_projections() {
  constexpr size_t kMostPacked = 4;
  Graph& graph = Builder::current().graph();
  const std::vector<Node*> nodes = schedule(graph);
  // It only pays for a token at a time.
  if (!keeps_a_cache(graph)) return;
  std::vector<std::vector<Node*>> groups;
  std::map<const ValueData*, size_t> by_input;
  for (Node* node : nodes) {
    if (node->scope != &graph.main() || !is_projection(*node)) continue;
    const auto [entry, is_new] = by_input.try_emplace(&node->input(0).data(), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(node);
  }
  for (const std::vector<Node*>& layers : groups) {
    if (layers.size() < 2 || layers.size() > kMostPacked) continue;
    const LocationScope place(*layers.front()->location);
    Shape widths;
    for (const Node* layer : layers) widths.push_back(layer->input(1).size(1));
    const Values parts = split(op::MatMul(layers.front()->input(0), packed_weight(layers)), -1, widths);
    for (size_t i = 0; i < layers.size(); ++i) layers[i]->output().data().replacement = parts[i];
  }
}

}  // namespace pt2onnx::optimize
