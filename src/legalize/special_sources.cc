#include "legalize/special_sources.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/walk.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::legalize {
namespace {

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

}  // namespace

double least_finite(DType dtype) {
  if (dtype == DType::kFloat16) return -0x1.ffcp15;
  return dtype == DType::kFloat64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
}

bool is_kept_from_zero(Value value) {
  const Node& node = value.node();
  const auto is_positive = [](Value input) { return input && input.known_number() > 0; };
  if (node.op == Op::kSqrt || node.op == Op::kPow || node.op == Op::kExpand) return is_kept_from_zero(node.input(0));
  if (node.op == Op::kClip) return is_positive(node.input(1));
  return (node.op == Op::kAdd || node.op == Op::kMax) &&
         std::any_of(node.inputs.begin(), node.inputs.end(), is_positive);
}

bool SpecialSources::reach(Value value) {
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

}  // namespace pt2onnx::legalize
