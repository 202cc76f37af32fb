#include "optimize/patterns.h"

#include <algorithm>

#include "graph/rewrite.h"

namespace pt2onnx::optimize {
namespace {

/// One sweep does nearly all. Another finds what needed a value to lose its other users first.
constexpr int kMostSweeps = 4;

bool only_first_output_is_used(const Node& node) {
  return !node.outputs.empty() &&
         std::all_of(node.outputs.begin() + 1, node.outputs.end(), [](Value v) { return v.data().uses == 0; });
}

}  // namespace

void Patterns::add(Op op, Pattern pattern) { by_op_[static_cast<size_t>(op)].push_back(pattern); }

void Patterns::add(std::initializer_list<Op> ops, Pattern pattern) {
  for (const Op op : ops) add(op, pattern);
}

void Patterns::add_where(bool (*applies_to)(Op), Pattern pattern) {
  for (int op = 0; op < kOpCount; ++op) {
    if (applies_to(static_cast<Op>(op))) add(static_cast<Op>(op), pattern);
  }
}

void Patterns::apply() const {
  const auto rule = [&](Node& node) -> Replacement {
    if (!only_first_output_is_used(node)) return {};
    for (const Pattern pattern : by_op_[static_cast<size_t>(node.op)]) {
      const Value better = pattern(node);
      if (better && better != node.output()) return {better};
    }
    return {};
  };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    if (!rewrite(rule)) return;
  }
}

}  // namespace pt2onnx::optimize
