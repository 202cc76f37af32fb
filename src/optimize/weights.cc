#include "optimize/weights.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/rewrite.h"
#include "optimize/match.h"
#include "tensor/identity.h"
#include "tensor/views.h"

namespace pt2onnx::optimize {
namespace {

/// Finds a weight by its bits. Weights are only sampled when another of their dtype and shape is looked for.
class WeightIndex {
 public:
  void add(Value weight) { kind_of(*weight.constant()).unsampled.push_back(weight); }

  Value find(const Constant& tensor) {
    Kind& kind = kind_of(tensor);
    for (const Value weight : std::exchange(kind.unsampled, {})) {
      Values& alike = kind.by_sample[sample_hash(*weight.constant())];
      if (alike.size() < kMostAlike) alike.push_back(weight);
    }
    if (kind.by_sample.empty()) return {};
    const Values& alike = kind.by_sample[sample_hash(tensor)];
    const auto equal =
        std::find_if(alike.begin(), alike.end(), [&](Value w) { return same_bits(*w.constant(), tensor); });
    return equal == alike.end() ? Value() : *equal;
  }

 private:
  /// Sparse weights can agree in every sample. Each is compared with a few only.
  static constexpr size_t kMostAlike = 4;

  struct Kind {
    Values unsampled;
    std::unordered_map<uint64_t, Values> by_sample;
  };

  Kind& kind_of(const Constant& tensor) { return kinds_[{tensor.dtype(), tensor.sizes()}]; }

  std::map<std::pair<DType, Ints>, Kind> kinds_;
};

Values live_weights() {
  Values weights;
  for (const Node* node : schedule(Builder::current().graph())) {
    if (node->op == Op::kWeight && foldable(node->output())) weights.push_back(node->output());
  }
  return weights;
}

}  // namespace

void restore_tied_weights() {
  const Values weights = live_weights();
  WeightIndex upright;
  for (const Value weight : weights) {
    if (!as_transposition(*weight.constant())) upright.add(weight);
  }
  std::unordered_map<const Node*, std::pair<Value, Ints>> transposes;
  for (const Value weight : weights) {
    const std::optional<Transposition> view = as_transposition(*weight.constant());
    const Value original = view ? upright.find(view->source) : Value();
    if (!original) continue;
    original.node().is_tied = true;
    transposes[&weight.node()] = {original, view->permutation};
  }
  if (transposes.empty()) return;
  // Outside a rewrite, the builder would remember what it folded this Transpose to.
  rewrite([&](const Node& node) -> Replacement {
    const auto found = transposes.find(&node);
    if (found == transposes.end()) return {};
    return {transpose(found->second.first, found->second.second)};
  });
}

void share_equal_weights() {
  WeightIndex index;
  std::unordered_map<const Node*, Value> copies;
  for (const Value weight : live_weights()) {
    if (const Value first = index.find(*weight.constant())) {
      copies[&weight.node()] = first;
    } else {
      index.add(weight);
    }
  }
  replace_results(copies);
}

}  // namespace pt2onnx::optimize
