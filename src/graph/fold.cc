#include "graph/fold.h"

#include <algorithm>
#include <cmath>

#include "graph/fold_rules.h"
#include "tensor/arithmetic.h"
#include "tensor/views.h"

namespace pt2onnx::inline graph {
namespace {

/// A result this small is always folded, and computed at once.
constexpr int64_t kTinyElements = 1024;
/// Beyond this a recipe is computed at once if it is small, and left to the running model if not.
constexpr int64_t kMostSteps = 24;
/// What a table of positions or a mask may add to the file, to save the nodes that would compute it.
constexpr int64_t kFreeGrowthBytes = 16384;
constexpr int64_t kMostGrowthBytes = 262144;

int64_t bytes_of_distinct_inputs(const Node& node) {
  Values inputs = node.inputs;
  std::erase(inputs, Value());
  std::sort(inputs.begin(), inputs.end(), [](Value a, Value b) { return std::less()(&a.data(), &b.data()); });
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  int64_t bytes = 0;
  for (const Value input : inputs) bytes += input.constant()->byte_size();
  return bytes;
}

int64_t allowed_growth(const Node& node, int64_t given_bytes) {
  switch (node.op) {
    case Op::kCast:
    case Op::kConstantOfShape:
      return 0;
    case Op::kExpand:
    case Op::kTile:
      return node.input(0).numel() == 1 ? 0 : kFreeGrowthBytes;
    default:
      return std::max(kFreeGrowthBytes, 8 * std::min(given_bytes, kMostGrowthBytes / 8));
  }
}

bool inflates(const FoldedNode& n) {
  const int64_t count = element_count(n.sizes);
  if (count <= kTinyElements) return false;
  const int64_t given = bytes_of_distinct_inputs(n.node);
  return count > (given + allowed_growth(n.node, given)) / byte_width(n.dtype);
}

/// ONNX leaves open what a float becomes that the integer cannot hold.
bool cast_is_defined(const Constant& source, DType to) {
  if (!is_integer(to) || !is_floating(component_dtype(source.dtype()))) return true;
  const double limit = std::ldexp(1.0, static_cast<int>(8 * byte_width(to)) - (is_unsigned(to) ? 0 : 1));
  const double least = is_unsigned(to) ? 0 : -limit;
  return all_elements<double>(converted(source, component_dtype(source.dtype())),
                              [&](double x) { return std::trunc(x) >= least && x < limit; });
}

bool has_plain_numbers(const Node& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(), [](Value input) {
    return !input || !(is_complex(input.dtype()) || (is_floating(input.dtype()) && byte_width(input.dtype()) == 1));
  });
}

Folded evaluate(const FoldedNode& n) {
  if (element_count(n.sizes) == 0) return Constant::from_bytes(n.dtype, n.sizes, {});
  if (n.node.op == Op::kCast) {
    return cast_is_defined(n.input(0), n.dtype) ? Folded(converted(n.input(0), n.dtype)) : std::nullopt;
  }
  if (Folded moved = fold_movement(n)) return moved;
  if (Folded picked = fold_indexing(n)) return picked;
  if (!has_plain_numbers(n.node)) return std::nullopt;
  if (Folded computed = fold_elementwise(n)) return computed;
  return fold_reduction(n);
}

Folded settled(const Constant& result) {
  const bool is_too_deep = result.recipe()->steps > kMostSteps;
  if (is_too_deep && result.numel() > kMostEagerElements / 16) return std::nullopt;
  const bool is_computed = result.recipe()->steps > 1;
  return is_too_deep || (is_computed && result.numel() <= kTinyElements) ? evaluated(result) : result;
}

std::optional<std::vector<Constant>> fold_split(const Node& node, const std::vector<ValueType>& types) {
  const int64_t axis = node.get_int("axis");
  std::vector<Constant> parts;
  int64_t first = 0;
  for (const ValueType& type : types) {
    const int64_t length = type.shape[axis].value();
    const Folded part = settled(sliced(*node.input(0).constant(), axis, first, length));
    if (!part) return std::nullopt;
    parts.push_back(*part);
    first += length;
  }
  return parts;
}

bool must_stay(const Node& node, const std::vector<ValueType>& types) {
  const auto is_tied = [](Value input) { return input && input.node().is_tied; };
  return std::any_of(node.inputs.begin(), node.inputs.end(), is_tied) || has_trait(node.op, Trait::kRandom) ||
         node.op == Op::kQuantizeLinear || node.op == Op::kDequantizeLinear || node.op == Op::kCustom ||
         node.op == Op::kCheck || node.op == Op::kHidden || !node.blocks.empty() ||
         std::any_of(types.begin(), types.end(), [](const ValueType& type) { return type.is_sequence; });
}

}  // namespace

std::optional<std::vector<Constant>> fold(const Node& node, const std::vector<ValueType>& types) {
  if (must_stay(node, types)) return std::nullopt;
  if (node.op == Op::kSplit) return fold_split(node, types);
  if (types.size() != 1 || inflates({node, types[0].dtype, to_ints(types[0].shape)})) return std::nullopt;
  const Folded result = fold_at_any_size(node, types[0]);
  return result ? std::optional(std::vector{*result}) : std::nullopt;
}

std::optional<Constant> fold_at_any_size(const Node& node, const ValueType& type) {
  if (must_stay(node, {type})) return std::nullopt;
  const FoldedNode n{node, type.dtype, to_ints(type.shape)};
  const Folded result = evaluate(n);
  if (!result) return std::nullopt;
  ensure(result->dtype() == n.dtype && result->sizes() == n.sizes, "folding {} gave {}{} instead of {}", node.op_type(),
         result->dtype(), to_shape(result->sizes()), type);
  return settled(*result);
}

}  // namespace pt2onnx::inline graph
