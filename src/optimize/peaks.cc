#include "optimize/peaks.h"

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "graph/ops.h"

namespace pt2onnx::optimize {
namespace {

constexpr DType kMeasured = DType::kFloat32;

Values float32_tensors(Values values) {
  std::erase_if(values, [](Value value) {
    return !value || value.is_sequence() || value.dtype() != kMeasured || value.data().uses == 0;
  });
  return values;
}

/// In the order of `peaks_in`.
void list_measured(const Block& block, Values& values) {
  for (const Value input : float32_tensors(block.inputs)) values.push_back(input);
  for (const Node* node : block.nodes) {
    for (const Block* inner : node->blocks) list_measured(*inner, values);
    for (const Value output : float32_tensors(node->outputs)) values.push_back(output);
  }
}

Value not_run(const Shape& shape) { return full(shape, -1, kMeasured); }

/// A mask's infinities are the same in any dtype. The padding is for an empty tensor.
Value peak_of(Value x) {
  const Value magnitudes = op::Abs(flatten(x));
  return reduce_max(pad_axis(where(magnitudes < highest(kMeasured), magnitudes, 0), 0, 0, 1), {0}, true);
}

/// An Attention has its scores within it. None is greater than the longest query times the longest key.
Value peak_of_result(const Node& node, Value result) {
  if (node.op != Op::kAttention) return peak_of(result);
  const auto longest = [](Value x) { return op::Sqrt(peak_of(reduce_sum(x * x, {-1}))); };
  return maximum(peak_of(result), longest(node.input(0)) * longest(node.input(1)));
}

Value peaks_in(const Block& block);

/// Replaces an If or a Loop by one that also gives the peaks within it.
Value peaks_within(const Node& node) {
  Values parts;
  for (Block* inner : node.blocks) {
    const BlockScope scope(inner);
    parts.push_back(peaks_in(*inner));
  }
  if (std::all_of(parts.begin(), parts.end(), [](Value part) { return part.known_empty(); })) return parts.front();
  for (size_t i = 0; i < parts.size(); ++i) {
    const BlockScope scope(node.blocks[i]);
    Values all;
    for (size_t j = 0; j < parts.size(); ++j) all.push_back(i == j ? parts[j] : not_run(parts[j].shape()));
    node.blocks[i]->outputs.push_back(concat(all, 0));
  }
  const Values results = Builder::current().emit_like(node, node.inputs);
  for (size_t i = 0; i < node.outputs.size(); ++i) node.output(i).data().replacement = results[i];
  if (node.op == Op::kIf) return results.back();
  return reduce_max(concat({results.back(), not_run({1, parts.front().size(0)})}, 0), {0});
}

Value peaks_in(const Block& block) {
  Values peaks;
  for (const Value input : float32_tensors(block.inputs)) peaks.push_back(peak_of(input));
  for (const Node* node : block.nodes) {
    if (!node->blocks.empty()) peaks.push_back(peaks_within(*node));
    for (const Value output : float32_tensors(node->outputs)) peaks.push_back(peak_of_result(*node, output));
  }
  return peaks.empty() ? not_run({0}) : concat(peaks, 0);
}

}  // namespace

void add_peaks_output() {
  Builder& builder = Builder::current();
  schedule(builder.graph());
  builder.add_output("pt2onnx_peaks", peaks_in(builder.graph().main()));
}

std::unordered_set<const ValueData*> values_beyond(double limit, const std::vector<double>& peaks) {
  Graph& graph = Builder::current().graph();
  schedule(graph);
  Values values;
  list_measured(graph.main(), values);
  ensure(values.size() == peaks.size(), "{} peaks were measured, for {} tensors", peaks.size(), values.size());
  std::unordered_set<const ValueData*> large;
  for (size_t i = 0; i < values.size(); ++i) {
    if (peaks[i] < 0 || peaks[i] > limit) large.insert(&values[i].data());
  }
  return large;
}

}  // namespace pt2onnx::optimize
