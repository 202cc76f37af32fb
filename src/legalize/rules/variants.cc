// Other spellings of the same nodes, for targets that lack some forms of an operator.

#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx {
namespace {

/// Scalars as vectors of one element.
Value elementwise_on_vectors(const Node& node) {
  if (node.output().rank() != 0) return {};
  Values inputs = node.inputs;
  for (size_t i = 0; i < (node.op == Op::kClip ? 1 : inputs.size()); ++i) inputs[i] = at_least_1d(inputs[i]);
  return reshape(redo(node, inputs), {});
}

}  // namespace

void register_variants(Rulebook& rules) {
  for (int index = 0; index < static_cast<int>(Op::kInput); ++index) {
    if (const auto op = static_cast<Op>(index); has_trait(op, Trait::kElementwise))
      rules.vary({op}, elementwise_on_vectors);
  }
}

}  // namespace pt2onnx
