// Each complex value becomes a ViewAsComplex of reals, and each use a ViewAsReal, so that the two cancel.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "graph/walk.h"
#include "legalize/complex/operators.h"
#include "legalize/legalize.h"
#include "legalize/rulebook.h"
#include "tensor/views.h"

namespace pt2onnx::legalize {
namespace {

bool any_complex(const Values& values) { return std::any_of(values.begin(), values.end(), holds_complex); }

bool touches_complex(const Node& node) { return any_complex(node.inputs) || any_complex(node.outputs); }

Value as_reals(Value value) {
  value = resolve(value);
  if (holds_complex(value) && value.is_sequence()) refuse("a list of complex tensors must have a known length");
  return holds_complex(value) ? view_as_real(value) : value;
}

/// Some operators are first taken apart as for an old opset, which leaves fewer to know here.
Replacement decompose_products(const Node& node) {
  const bool is_product = node.op == Op::kEinsum || node.op == Op::kGemm || node.op == Op::kReduceProd;
  if (!is_product || !touches_complex(node)) return {};
  return Rulebook::get().decomposition(node.op).value()(node, Capabilities(Profile{}));
}

class ComplexRemover {
 public:
  void run() {
    Graph& graph = builder_.graph();
    const std::vector<Node*> nodes = schedule(graph);
    convert_inputs(graph.main());
    for (Node* node : nodes) {
      if (!node->blocks.empty()) convert_control_flow(*node);
    }
    convert_outputs(graph.main());
    rewrite([this](Node& node) { return convert(node); });
    // What still uses a view only reads sizes, and the reals have those on the same axes.
    for (const Value view : views_) view.data().replacement = view.node().input(0);
  }

 private:
  Value view_of(Value reals) {
    const Value view = view_as_complex(reals);
    note(view);
    return view;
  }

  void note(Value value) {
    if (producer(value, Op::kViewAsComplex) != nullptr) views_.push_back(value);
  }

  void convert_inputs(Block& block) {
    BlockScope scope(&block);
    Values inputs = block.inputs;
    for (Value& input : inputs) {
      if (!holds_complex(input) || input.is_sequence()) continue;
      const Value reals = scope.add_input({component_dtype(input.dtype()), join(input.shape(), {2})});
      reals.data().name = input.data().name;
      input.data().replacement = view_of(reals);
      input = reals;
    }
    block.inputs = inputs;
  }

  static void convert_outputs(Block& block) {
    const BlockScope scope(&block);
    for (Value& output : block.outputs) output = as_reals(output);
  }

  void convert_control_flow(Node& node) {
    if (!any_complex(node.outputs)) return;
    builder_.set_location(node.location);
    for (Block* block : node.blocks) {
      convert_inputs(*block);
      convert_outputs(*block);
    }
    const BlockScope scope(node.scope);
    Values inputs = node.inputs;
    for (Value& input : inputs) input = as_reals(input);
    const Values outputs = builder_.emit_like(node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      node.output(i).data().replacement = holds_complex(node.output(i)) ? view_of(outputs[i]) : outputs[i];
    }
  }

  Replacement cancel(const Node& view) {
    const Value z = view.input(0);
    if (const Node* source = producer(z, Op::kViewAsComplex)) return {source->input(0)};
    const Node* weight = producer(z, Op::kWeight);
    if (weight == nullptr) return {};  // Its operator was refused.
    const Constant reals = reinterpreted(*weight->weight, view.output().dtype(), to_ints(view.output().shape()));
    return {builder_.add_weight(z.data().name, reals, weight->is_opaque)};
  }

  Replacement convert(const Node& node) {
    if (node.op == Op::kViewAsReal) return cancel(node);
    if (node.op == Op::kViewAsComplex) note(node.output());
    if ((node.op >= Op::kInput && node.op != Op::kCustom) || !touches_complex(node)) return {};
    try {
      Replacement results = compute_with_reals(node);
      for (const Value result : results) note(result);
      return results;
    } catch (Error& error) {
      builder_.diagnostics().report(std::move(error).at(*node.location));
      return {};
    }
  }

  Builder& builder_ = Builder::current();
  Values views_;
};

}  // namespace

void remove_complex() {
  Graph& graph = Builder::current().graph();
  if (!graph.any_node([](const Node& node) { return any_complex(node.outputs); })) return;
  rewrite([](const Node& node) { return decompose_products(node); });
  ComplexRemover().run();
}

}  // namespace pt2onnx::legalize
