#include "graph/verify.h"

#include <algorithm>

namespace pt2onnx::inline graph {
namespace {

void verify_use(Value value, const Block* block, std::string_view user) {
  ensure(!value || value.node().scope->encloses(block), "{} uses a value of another block", user);
}

void verify_node(const Node& node, const Contract& contract) {
  ensure(std::count(contract.gone.begin(), contract.gone.end(), node.op) == 0, "a {} node is left", node.op_type());
  ensure(node.location != nullptr, "a {} node has no location", node.op_type());
  for (const Value input : node.inputs) verify_use(input, node.scope, node.op_type());
  for (const Block* block : node.blocks) {
    ensure(node.scope->encloses(block), "a {} node has a block from elsewhere", node.op_type());
    for (const Value output : block->outputs) verify_use(output, block, "a block's output");
  }
  for (const Value output : node.outputs) {
    if (!output || output.data().uses == 0) continue;
    ensure(!contract.has_no_complex || !is_complex(output.dtype()), "a {} node is still complex", node.op_type());
    const auto is_unknown = [](Dim size) { return size.is_unknown(); };
    ensure(output.is_sequence() || std::none_of(output.shape().begin(), output.shape().end(), is_unknown),
           "a {} node has a size without a symbol", node.op_type());
  }
}

}  // namespace

void verify(Graph& graph, const Contract& contract) {
  ensure(graph.output_names.size() == graph.main().outputs.size(), "the outputs and their names differ in number");
  for (const Node* node : schedule(graph)) verify_node(*node, contract);
  for (const Value output : graph.main().outputs) verify_use(output, &graph.main(), "an output");
}

}  // namespace pt2onnx::inline graph
