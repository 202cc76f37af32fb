// Some targets cannot begin a size that depends on data inside an If. Both sides are then computed, if neither can
// fail.

#include <algorithm>
#include <unordered_set>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/rewrite.h"
#include "legalize/legalize.h"

namespace pt2onnx::legalize {
namespace {

bool searches(const Node* node) {
  return node->op == Op::kNonZero || node->op == Op::kCompress || node->op == Op::kNonMaxSuppression;
}

bool operands_fit(const Node& node) {
  const Shape& whole = node.output().shape();
  return std::all_of(node.inputs.begin(), node.inputs.end(), [&](Value x) {
    const auto fits = [](Dim own, Dim size) { return own == size || own == 1; };
    return !x || std::equal(x.shape().rbegin(), x.shape().rend(), whole.rbegin(), fits);
  });
}

/// Whether the node runs on any values and sizes that its types allow.
bool is_total(const Node& node, const Profile& target) {
  const bool divides = (node.op == Op::kDiv || node.op == Op::kMod) && is_integer(node.output().dtype());
  if (has_trait(node.op, Trait::kElementwise)) return operands_fit(node) && (!divides || node.input(1).constant());
  if (has_trait(node.op, Trait::kReshaping)) return node.input(0).numel() == node.output().numel();
  if (node.op == Op::kGather)
    return !target.enforces_checks ||
           (node.input(1).constant() && node.input(0).size(node.get_int("axis")).is_static());
  return has_trait(node.op, Trait::kReduction) || searches(&node) || node.op == Op::kSizes || node.op == Op::kSlice ||
         node.op == Op::kTranspose;
}

Value either(Value condition, Value a, Value b) {
  if (a.shape() == b.shape()) return where(condition, a, b);
  Shape shape;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    const Dim first = a.size(axis), second = b.size(axis);
    shape.push_back(first == second ? first : to_dim(where(condition, to_value(first), to_value(second)), {.min = 0}));
  }
  const Dim begin = to_dim(where(condition, 0, to_value(a.numel())), {.min = 0});
  return reshape(slice(concat({flatten(a), flatten(b)}, 0), 0, begin, begin + product(shape)), shape);
}

}  // namespace

void flatten_searching_branches(const Profile& target) {
  std::unordered_set<const Node*> chosen;
  for (const Node* node : schedule(Builder::current().graph())) {
    if (node->op != Op::kIf || node->output().is_sequence()) continue;
    std::vector<Node*> inner = node->blocks[0]->nodes;
    inner.insert(inner.end(), node->blocks[1]->nodes.begin(), node->blocks[1]->nodes.end());
    const auto can_run = [&](const Node* part) { return is_total(*part, target); };
    if (std::any_of(inner.begin(), inner.end(), searches) && std::all_of(inner.begin(), inner.end(), can_run))
      chosen.insert(node);
  }
  if (chosen.empty()) return;
  for (const Node* node : chosen) {
    for (Block* side : node->blocks) inline_block(side);
  }
  rewrite([&](const Node& node) {
    Replacement results;
    for (size_t i = 0; chosen.contains(&node) && i < node.outputs.size(); ++i) {
      results.push_back(either(reshape(node.input(0), {}), node.blocks[0]->outputs[i], node.blocks[1]->outputs[i]));
    }
    return results;
  });
}

}  // namespace pt2onnx::legalize
