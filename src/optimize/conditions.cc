// Conditions that are decided at export time, and the choices that depend on them.

#include "optimize/conditions.h"

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/rewrite.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::optimize {
namespace {

constexpr int kMostSearchedValues = 24;
constexpr int64_t kMostScannedElements = 4096;

/// The inputs that all elements of the node's result are, or are at least. None if it computes others.
Values sources_of_elements(const Node& node) {
  switch (node.op) {
    case Op::kWhere:
      return {node.input(1), node.input(2)};
    case Op::kRange:
      return node.input(2).known_number() > 0 ? Values{node.input(0)} : Values();
    case Op::kReduceMax:  // PyTorch has no maximum of no floats.
      return is_floating(node.output().dtype()) ? Values{node.input(0)} : Values();
    case Op::kExpand:
    case Op::kGather:
    case Op::kSlice:
      return {node.input(0)};
    default:
      return is_rearranging(node.op) ? Values{node.input(0)} : Values();
  }
}

/// A number that no element is below.
double lower_bound(Value value) {
  double bound = INFINITY;
  Values pending{value};
  for (int searched = 0; !pending.empty(); ++searched) {
    const Value next = pending.back();
    pending.pop_back();
    if (const Constant* tensor = foldable(next); tensor && tensor->numel() <= kMostScannedElements) {
      for_each_element<double>(*tensor, [&](double x) { bound = std::min(bound, x); });
      continue;
    }
    const Values sources = sources_of_elements(next.node());
    if (sources.empty() || searched > kMostSearchedValues) return -INFINITY;
    pending.insert(pending.end(), sources.begin(), sources.end());
  }
  return bound;
}

Value fill_in_decided(Node& node) {
  const std::optional<bool> truth = known_truth(node.output());
  return truth && is_known_before(node.output().shape(), node) ? full(node.output().shape(), *truth, DType::kBool)
                                                               : Value();
}

Replacement simplify_if(Node& node) {
  if (node.op != Op::kIf) return {};
  if (const std::optional<bool> truth = known_truth(node.input(0))) return inline_block(node.blocks[*truth ? 0 : 1]);
  Replacement results = node.outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    // A value that both sides give can only come from outside them.
    const Value first = node.blocks[0]->outputs[i];
    if (results[i].data().uses > 0 && first == node.blocks[1]->outputs[i]) results[i] = first;
  }
  return results;
}

}  // namespace

std::optional<bool> known_truth(Value condition) {
  if (const std::optional<double> number = uniform_number(condition)) return *number != 0;
  const Node& node = condition.node();
  const bool is_comparison = node.op == Op::kEqual || node.op == Op::kLess || node.op == Op::kGreaterOrEqual;
  if ((!is_comparison && node.op != Op::kIsInf) || is_complex(node.input(0).dtype())) return std::nullopt;
  const Value x = node.input(0);
  if (node.op == Op::kIsInf) {
    return node.get_int("detect_positive") == 0 && lower_bound(x) > -INFINITY ? std::optional(false) : std::nullopt;
  }
  const std::optional<double> limit = uniform_number(node.input(1));
  if (!limit) return std::nullopt;
  const double least = lower_bound(x);
  if (node.op == Op::kEqual) return least > *limit ? std::optional(false) : std::nullopt;
  if (!(least >= *limit)) return std::nullopt;
  if (node.op == Op::kLess) return false;
  return is_integer(x.dtype()) ? std::optional(true) : std::nullopt;
}

void simplify_branches() {
  if (!Builder::current().graph().any_node([](const Node& node) { return node.op == Op::kIf; })) return;
  rewrite([](Node& node) { return simplify_if(node); });
}

void add_conditions(Patterns& patterns) { patterns.add({Op::kEqual, Op::kLess, Op::kGreaterOrEqual}, fill_in_decided); }

}  // namespace pt2onnx::optimize
