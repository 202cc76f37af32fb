#include "legalize/data_sizes.h"

#include <algorithm>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "legalize/legalize.h"

namespace pt2onnx::legalize {
namespace {

/// The first of the inputs that give sizes, which are all from there on.
size_t first_size_operand(const Node& node) {
  switch (node.op) {
    case Op::kConstantOfShape:
    case Op::kRange:
      return 0;
    case Op::kExpand:
    case Op::kReshape:
    case Op::kResize:
    case Op::kSlice:
    case Op::kSplit:
    case Op::kTile:
    case Op::kTopK:
    case Op::kPad:
      return 1;
    default:
      return node.inputs.size();
  }
}

/// The same numbers, through an operator that no runtime evaluates as part of its sizes.
Value off_the_host(Value x) {
  Builder& builder = Builder::current();
  const LocationScope place(*x.node().location);
  Block* const outer = builder.block();
  builder.set_block(x.node().scope);
  // Hidden, or the builder might find one of the very nodes that are about to read the result.
  const Value numbers = flatten(builder.emit(Op::kHidden, {x}).front());
  const Value copy = op::ScatterND(zeros({x.numel()}, x.dtype()), arange_along(x.numel(), 0, 2), numbers);
  const Value result = reshape(copy, x.shape());
  builder.set_block(outer);
  return result;
}

}  // namespace

bool DataDependence::visit(const Node& node) {
  const auto is_data = [&](Value value) { return this->is_data(value); };
  const bool is_input = node.op == Op::kInput && node.output().contents() == nullptr;
  if (is_input || !node.blocks.empty() ||
      (node.op != Op::kShape && std::any_of(node.inputs.begin(), node.inputs.end(), is_data)))
    data_.insert(&node);
  bool has_new_symbol = false;
  for (const Value output : node.outputs) {
    if (!output || output.data().uses == 0 || output.is_sequence()) continue;
    for (const DimAtom* symbol : symbols_in(output.shape()))
      has_new_symbol |= symbol->name.empty() && seen_.insert(symbol).second;
  }
  const bool first_gives_sizes = node.inputs.size() == 1 || node.op == Op::kRange || !node.blocks.empty();
  return has_new_symbol && !node.inputs.empty() &&
         std::any_of(node.inputs.begin() + (first_gives_sizes ? 0 : 1), node.inputs.end(), is_data);
}

void fence_data_sizes() {
  DataDependence dependence;
  std::vector<Value*> pending;
  for (Node* node : schedule(Builder::current().graph())) {
    dependence.visit(*node);
    const size_t end = node->op == Op::kPad ? 2 : node->inputs.size();
    for (size_t i = first_size_operand(*node); i < end; ++i) pending.push_back(&node->inputs[i]);
  }
  const auto is_tensor_data = [&](Value x) {
    return dependence.is_data(x) && x.contents() == nullptr && x.numel() != 1;
  };
  std::unordered_map<const ValueData*, Value> fenced;  // Absent for the arithmetic on sizes, which stays as it is.
  while (!pending.empty()) {
    Value& operand = *pending.back();
    pending.pop_back();
    if (!dependence.is_data(operand)) continue;
    const bool is_input = operand.node().op == Op::kInput;
    if (is_input && operand.node().scope->parent != nullptr) continue;
    const auto [entry, is_new] = fenced.try_emplace(&operand.data());
    Values& sources = operand.node().inputs;
    if (is_new && !is_input && operand.node().blocks.empty() &&
        std::none_of(sources.begin(), sources.end(), is_tensor_data)) {
      for (Value& source : sources) pending.push_back(&source);
    } else if (is_new && is_static(operand.shape())) {
      entry->second = off_the_host(operand);
    }
    if (entry->second) operand = entry->second;
  }
}

}  // namespace pt2onnx::legalize
