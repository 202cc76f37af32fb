#include "interpret/boundary/dependence.h"

#include "graph/walk.h"

namespace pt2onnx::interpret {

void Dependence::add(Value value) {
  for (Values pending{value}; !pending.empty();) {
    Node& node = resolve(pending.back()).node();
    pending.pop_back();
    if (!nodes_.insert(&node).second) continue;
    const bool reads_sizes = node.op == Op::kSizes || node.op == Op::kShape;
    for (size_t i = 0; const Value* needed = dependency(node, i); ++i) {
      const bool is_axis_of_input = *needed && reads_sizes && needed->node().op == Op::kInput && needed->rank() > 0;
      if (*needed && (through_sizes_ || !is_axis_of_input)) pending.push_back(*needed);
    }
  }
}

}  // namespace pt2onnx::interpret
