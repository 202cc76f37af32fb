// If and Loop.

#include "graph/control.h"

#include <algorithm>

#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

Value check_dtypes(const Node& node, const Capabilities& target) {
  for (const Value output : node.outputs) {
    if (target.profile().absent_dtypes.contains(output.dtype()))
      refuse_without_kernel(node, target, to_string(output.dtype()));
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

/// Runs a branch as a Loop of one turn or none, which gives its results or else `otherwise`.
Values run_if(Value condition, Block* branch, const Values& otherwise) {
  BlockScope body(branch);
  body.add_input({DType::kInt64, {}});
  Values results{body.add_input({DType::kBool, {}})};
  for (const Value result : branch->outputs) {
    body.add_input({result.dtype(), Shape(result.rank(), Dim::unknown())});
    results.push_back(result);
  }
  body.finish(results);
  return emit_loop(cast(reshape(condition, {}), DType::kInt64), Scalar(true).as(DType::kBool), otherwise, branch);
}

Values if_by_loops(const Node& node, const Capabilities& target) {
  if (!target.has(Op::kLoop)) return {};
  Values placeholders;
  for (const Value output : node.outputs) {
    if (output.is_sequence()) return {};
    placeholders.push_back(zeros(Shape(output.rank(), 0), output.dtype()));
  }
  return run_if(~node.input(0), node.blocks[1], run_if(node.input(0), node.blocks[0], placeholders));
}

/// Before opset 11, the two results of an If have one shape.
bool branches_may_differ(const Node& node) {
  const auto same_shape = [](Value a, Value b) { return a.shape() == b.shape(); };
  const Values& first = node.blocks[0]->outputs;
  return !std::equal(first.begin(), first.end(), node.blocks[1]->outputs.begin(), same_shape);
}

/// Before opset 11, a Loop must carry something.
Values loop_before_11(const Node& node) {
  if (node.inputs.size() > 2) return {};
  BlockScope body(node.blocks.front());
  Values results = body.block()->outputs;
  results.insert(results.begin() + 1, body.add_input({DType::kInt64, {}}));
  Block* const block = body.finish(results);
  const Values outputs = emit_loop(node.input(0), node.input(1), {to_value(0)}, block);
  return {outputs.begin() + 1, outputs.end()};
}

}  // namespace

void register_control_rules(Rulebook& rules) {
  rules.always({Op::kIf, Op::kLoop, Op::kSequenceEmpty}, check_dtypes);
  rules.below(13, {Op::kIf, Op::kLoop}, check_no_sequences);
  rules.decompose({Op::kIf}, if_by_loops);
  rules.decompose_below(11, Op::kIf, branches_may_differ);
  rules.below(11, {Op::kLoop}, loop_before_11);
}

}  // namespace pt2onnx::legalize
