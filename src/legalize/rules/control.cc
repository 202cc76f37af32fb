// What If and Loop can pass in and out.

#include "graph/control.h"

#include "legalize/rules/rules.h"

namespace pt2onnx {
namespace {

Value check_dtypes(const Node& node, const Capabilities& target) {
  for (const Value output : node.outputs) {
    if (!target.gives(node.op, output.dtype())) {
      refuse_opset(node, target, fmt::format("{} on {}", node.op_type(), output.dtype()));
    }
  }
  return {};
}

Value check_no_sequences(const Node& node, const Capabilities& target) {
  for (const Value output : node.outputs) {
    if (output.is_sequence()) refuse_opset(node, target, fmt::format("{} on a list of tensors", node.op_type()));
  }
  return {};
}

Value check_branches_agree(const Node& node, const Capabilities& target) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value a = node.blocks[0]->outputs[i], b = node.blocks[1]->outputs[i];
    for (const int64_t axis : all_axes(a)) {
      if (known_ne(a.size(axis), b.size(axis))) refuse_opset(node, target, "an If whose branches differ in shape");
    }
  }
  return {};
}

/// Before opset 11, a Loop must carry something.
Values loop_before_11(const Node& node) {
  if (node.inputs.size() > 2) return {};
  BlockScope body(node.blocks.front());
  Values results = body.block()->outputs;
  results.insert(results.begin() + 1, body.add_input({DType::kInt64, {}}));
  const Values outputs = emit_loop(node.input(0), node.input(1), {to_value(0)}, body.finish(results));
  return {outputs.begin() + 1, outputs.end()};
}

}  // namespace

void register_control_rules(Rulebook& rules) {
  rules.always({Op::kIf, Op::kLoop, Op::kSequenceEmpty}, check_dtypes);
  rules.below(13, {Op::kIf, Op::kLoop}, check_no_sequences);
  rules.below(11, {Op::kIf}, check_branches_agree);
  rules.below(11, {Op::kLoop}, loop_before_11);
}

}  // namespace pt2onnx
