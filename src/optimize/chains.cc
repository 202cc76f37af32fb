// Two nodes of a kind in a row that are one node of that kind.

#include <algorithm>

#include "graph/algebra.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

/// How many binary digits of a number the dtype keeps.
int64_t digits(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return 1;
    case DType::kBFloat16:
      return 8;
    case DType::kFloat16:
      return 11;
    case DType::kFloat32:
      return 24;
    case DType::kFloat64:
      return 53;
    default:
      return is_integer(dtype) ? 8 * byte_width(dtype) - (is_unsigned(dtype) ? 0 : 1) : 0;
  }
}

bool holds_every_value(DType wide, DType narrow) {
  if (digits(wide) == 0 || digits(narrow) == 0) return false;
  if (is_floating(narrow)) return is_floating(wide) && byte_width(wide) > byte_width(narrow);
  const bool loses_sign = is_unsigned(wide) && is_integer(narrow) && !is_unsigned(narrow);
  return !loses_sign && digits(wide) >= digits(narrow);
}

/// A cast that loses nothing need not come before another.
Value merge_casts(Node& node) {
  const Node* inner = producer(node.input(0), Op::kCast);
  if (!inner || !holds_every_value(node.input(0).dtype(), inner->input(0).dtype())) return {};
  return cast(inner->input(0), node.output().dtype());
}

/// Output axis i is axis inner[outer[i]] of the source.
Value merge_transposes(Node& node) {
  const Node* inner = producer(node.input(0), Op::kTranspose);
  if (!inner) return {};
  const Ints first = inner->get_ints("perm");
  Ints permutation = node.get_ints("perm");
  for (int64_t& axis : permutation) axis = first[axis];
  return transpose(inner->input(0), permutation);
}

/// Empty parts go, and a part that is itself joined along this axis gives its own parts.
Value flatten_concat(Node& node) {
  // Unbounded, a chain that appends one part at a time would be copied once for each.
  constexpr size_t kMostInlinedParts = 64;
  const int64_t axis = node.get_int("axis");
  Values parts;
  for (const Value part : node.inputs) {
    const Node* inner = sole_producer(part, Op::kConcat);
    if (inner && inner->get_int("axis") == axis && inner->scope == node.scope &&
        inner->inputs.size() < kMostInlinedParts) {
      parts.insert(parts.end(), inner->inputs.begin(), inner->inputs.end());
    } else if (part.size(axis) != 0) {
      parts.push_back(part);
    }
  }
  if (parts.size() <= 1) return parts.empty() ? node.input(0) : parts[0];
  return parts == node.inputs ? Value() : reapply(node, std::move(parts));
}

Value rejoin_split(Node& node) {
  const Node* split = producer(node.input(0), Op::kSplit);
  const bool is_undone = split && split->outputs == node.inputs && split->get_int("axis") == node.get_int("axis");
  return is_undone ? split->input(0) : Value();
}

}  // namespace

void add_chains(Patterns& patterns) {
  patterns.add(Op::kCast, merge_casts);
  patterns.add(Op::kTranspose, merge_transposes);
  patterns.add(Op::kConcat, rejoin_split);
  patterns.add(Op::kConcat, flatten_concat);
}

}  // namespace pt2onnx::optimize
