// Pools, sorts and roots that treat NaN and the infinities as PyTorch does.

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "graph/walk.h"
#include "legalize/indices.h"
#include "legalize/legalize.h"
#include "tensor/arithmetic.h"

namespace pt2onnx {
namespace {

/// The least finite number of the dtype in which kernels compare. Masks use it in place of -inf.
double least_finite(DType dtype) {
  if (dtype == DType::kFloat16) return -0x1.ffcp15;
  return dtype == DType::kFloat64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
}

bool is_made_of_weights(Value value, int depth = 8) {
  const Node& node = value.node();
  if (node.op == Op::kWeight) return true;
  const auto is_weight = [&](Value input) { return !input || is_made_of_weights(input, depth - 1); };
  return depth > 0 && !node.inputs.empty() && node.blocks.empty() &&
         std::all_of(node.inputs.begin(), node.inputs.end(), is_weight);
}

bool is_learned_layer(const Node& node) {
  return has_trait(node.op, Trait::kLayer) && node.inputs.size() >= 2 &&
         (is_made_of_weights(node.input(1)) || is_made_of_weights(node.input(0)));
}

/// As a variance is by its epsilon.
bool is_kept_from_zero(Value value) {
  const Node& node = value.node();
  const auto is_positive = [](Value input) { return input && input.known_number() > 0; };
  if (node.op == Op::kSqrt || node.op == Op::kPow || node.op == Op::kExpand) return is_kept_from_zero(node.input(0));
  if (node.op == Op::kClip) return is_positive(node.input(1));
  return (node.op == Op::kAdd || node.op == Op::kMax) &&
         std::any_of(node.inputs.begin(), node.inputs.end(), is_positive);
}

/// Whether the node can give NaN or an infinity although its inputs hold none.
bool makes_special_values(const Node& node) {
  switch (node.op) {
    case Op::kWeight: {
      const double limit = -least_finite(node.weight->dtype());
      return !all_elements<double>(*node.weight, [=](double x) { return std::abs(x) < limit; });
    }
    case Op::kDiv:
      return node.input(1).constant() != nullptr
                 ? !all_elements<double>(*node.input(1).constant(), [](double x) { return x != 0; })
                 : !is_kept_from_zero(node.input(1));
    case Op::kPow: {
      const double exponent = node.input(1).known_number().value_or(-1);
      return (exponent < 0 || exponent != std::floor(exponent)) && !is_kept_from_zero(node.input(0));
    }
    case Op::kLog:
    case Op::kReciprocal:
    case Op::kSqrt:
      return !is_kept_from_zero(node.input(0));
    case Op::kAcos:
    case Op::kAcosh:
    case Op::kAsin:
    case Op::kAtanh:
    case Op::kCustom:
    case Op::kInput:
    case Op::kMod:
      return true;
    default:
      return false;
  }
}

/// Searches back from values, as far as the learned layers, for a source of NaN or of an infinity.
class SpecialSources {
 public:
  bool reach(Value value) {
    std::vector<std::pair<Node*, size_t>> path;  // Each with the next of its dependencies to search.
    const auto enter = [&](Value source) {
      if (!source || !is_floating(source.dtype())) return false;
      Node& node = resolve(source).node();
      if (const auto known = is_reached_.find(&node); known != is_reached_.end()) return known->second;
      path.emplace_back(&node, is_learned_layer(node) ? 2 : 0);  // A bias may still be a mask.
      return is_reached_[&node] = makes_special_values(node);
    };
    bool is_found = enter(value);
    while (!is_found && !path.empty()) {
      if (const Value* needed = dependency(*path.back().first, path.back().second++)) {
        is_found = enter(*needed);
      } else {
        path.pop_back();
      }
    }
    for (const auto& step : path) is_reached_[step.first] = true;
    return is_found;
  }

 private:
  std::unordered_map<const Node*, bool> is_reached_;
};

bool is_used(const Node& node, size_t output) {
  return output < node.outputs.size() && node.output(output).data().uses > 0;
}

/// The node's operator as the runtime computes it.
Values unchecked(const Node& node, Values inputs) {
  Node plain{.op = node.op, .inputs = std::move(inputs), .attributes = node.attributes};
  plain.erase("keeps_nan");
  return Builder::current().emit(std::move(plain));
}

/// A second pool ranks the elements by their kind alone: 0 for -inf, 1 for a number, and from 2 on for NaN.
Values exact_max_pool(const Node& node) {
  const auto pool = [&](Value x) { return unchecked(node, {x}); };
  const Value x = node.input(0);
  const DType dtype = x.dtype();
  const Values plain = pool(x);
  if (!is_floating(dtype)) {
    const Value first = pool(zeros(x.shape(), DType::kFloat32))[1];
    return {plain[0], where(plain[0] > lowest(dtype), plain[1], first)};
  }
  // Of several NaNs, PyTorch points at the last.
  const bool has_indices = is_used(node, 1);
  const DType rank_dtype = has_indices ? DType::kFloat64 : dtype;
  const Term nan_rank = has_indices ? Term(cast(positions(subshape(x.shape(), 2)) + 2, rank_dtype)) : Term(2);
  const Values kinds = pool(where(op::IsNaN(x), nan_rank, cast(x > lowest(dtype), rank_dtype)));
  const Value y = where(kinds[0] > 1, NAN, where(kinds[0] < 1, lowest(dtype), plain[0]));
  if (!has_indices) return {y};
  return {y, where(y > least_finite(dtype), plain[1], kinds[1])};
}

/// NaNs rank with the infinities. Their places are then filled from a second sort, of the kinds of element.
Values exact_top_k(const Node& node) {
  const auto top = [&](Value keys) { return unchecked(node, {keys, node.input(1)}); };
  const Value x = node.input(0), is_nan = op::IsNaN(x);
  const Scalar infinity = highest(x.dtype());
  const Values by_size = top(where(is_nan, infinity, x));
  const Values by_kind = top(cast(is_nan, DType::kFloat32) - cast(x < infinity, DType::kFloat32));
  const Value indices = where(by_size[0] < infinity, by_size[1], by_kind[1]);
  return {op::GatherElements(x, indices, {.axis = node.get_int("axis")}), indices};
}

Values exact_root(const Node& node) {
  const Value x = node.input(0);
  return {where(x > -least_finite(x.dtype()), x, unchecked(node, {x}).front())};
}

/// Where its variance is infinite, a norm has no numbers to give.
bool is_root_of_variance(const Node& node) {
  const Node* sum = producer(node.input(0), Op::kAdd);
  return sum != nullptr && is_kept_from_zero(node.input(0)) && producer(sum->input(0), Op::kReduceMean) != nullptr;
}

}  // namespace

void keep_special_values(const Profile& profile) {
  const auto is_at_risk = [&](const Node& node) {
    if (node.op == Op::kTopK) return profile.quirks.contains(Quirk::kSortsMisplaceNaN);
    if (node.op == Op::kSqrt) {
      return profile.quirks.contains(Quirk::kRootsLoseInfinity) && node.output().dtype() != DType::kFloat64 &&
             !is_root_of_variance(node);
    }
    return (node.op == Op::kMaxPool || node.op == Op::kGlobalMaxPool) &&
           profile.quirks.contains(Quirk::kPoolsSkipSpecialValues);
  };
  Graph& graph = Builder::current().graph();
  if (!graph.any_node(is_at_risk)) return;
  SpecialSources sources;
  bool is_any_exposed = false;
  for (Node* node : schedule(graph)) {
    if (!is_at_risk(*node)) continue;
    const Value x = node->input(0);
    const bool is_exposed = is_floating(x.dtype()) ? sources.reach(x) : node->op == Op::kMaxPool && is_used(*node, 1);
    if (is_exposed) node->set("keeps_nan", int64_t{1});
    is_any_exposed = is_any_exposed || is_exposed;
  }
  if (!is_any_exposed) return;
  rewrite([&](const Node& node) -> Replacement {
    if (node.find("keeps_nan") == nullptr) return {};
    if (node.op == Op::kSqrt) return exact_root(node);
    return node.op == Op::kTopK ? exact_top_k(node) : exact_max_pool(node);
  });
}

}  // namespace pt2onnx
