#include "graph/walk.h"

namespace pt2onnx::inline graph {

void walk(Graph& graph, Values& roots, FunctionRef<void(Node&)> finish) {
  struct Frame {
    Node* node;
    size_t next = 0;
  };
  const int64_t open = graph.new_visit();
  const int64_t done = graph.new_visit();
  Node top{.inputs = roots};
  std::vector<Frame> stack{{&top}};
  while (!stack.empty()) {
    Node& node = *stack.back().node;
    Value* needed = dependency(node, stack.back().next);
    if (needed == nullptr) {
      stack.pop_back();
      node.visit = done;
      if (&node != &top) finish(node);
      continue;
    }
    *needed = resolve(*needed);
    if (!*needed || needed->node().visit == done) {
      ++stack.back().next;
      continue;
    }
    Node& source = needed->node();
    ensure(source.visit != open, "a {} node depends on its own result", source.op_type());
    source.visit = open;
    for (const Value input : source.inputs) {
      if (input) __builtin_prefetch(&input.data());
    }
    stack.push_back({&source});
  }
  roots = top.inputs;
}

std::vector<Node*> schedule(Graph& graph) {
  graph.forget_schedule();
  std::vector<Node*> order;
  walk(graph, graph.main().outputs, [&](Node& node) {
    order.push_back(&node);
    Block* scope = scope_of(node);
    if (node.op != Op::kInput && node.op != Op::kWeight) scope->nodes.push_back(&node);
    for (size_t i = 0; const Value* needed = dependency(node, i); ++i) {
      if (*needed) ++needed->data().uses;
    }
  });
  for (const Value output : graph.main().outputs) ++output.data().uses;
  return order;
}

}  // namespace pt2onnx::inline graph
