#include "graph/infer/infer.h"

#include <utility>

#include "graph/algebra.h"
#include "graph/infer/rules.h"

namespace pt2onnx::inline graph {

std::vector<ValueType> infer_types(Node& node) {
  for (const Attribute& attribute : node.attributes) {
    for (const int64_t number : attribute.ints) {  // So that the rules' arithmetic on them cannot overflow.
      if (!std::in_range<int32_t>(number)) refuse("`{}` of {} cannot be {}", attribute.name, node.op_type(), number);
    }
  }
  if (node.op == Op::kCheck || node.op == Op::kHidden) return {node.input(0).type()};
  if (infer::Types types = infer::sequence_or_control(node); !types.empty() || !node.blocks.empty()) return types;
  for (const Value input : node.inputs) {
    if (input && input.is_sequence()) refuse("a list of unknown length is used where a tensor is needed");
  }
  for (const auto family : {infer::arithmetic, infer::movement, infer::layer}) {
    if (infer::Types types = family(node); !types.empty()) return types;
  }
  throw Error(kInternalError, "no rule infers the type of {}", node.op_type());
}

namespace infer {

int64_t axis_of(Node& node, int64_t rank) {
  ensure(rank > 0, "{} is applied to a scalar", node.op_type());
  const int64_t given = node.get_int("axis");
  const int64_t axis = wrap_axis(given, rank);
  if (axis != given) node.set("axis", axis);
  return axis;
}

Ints axes_of(Node& node, size_t input, int64_t rank, const Ints& otherwise) {
  const std::optional<Ints> given = node.input(input) ? known_ints(node.input(input)) : otherwise;
  if (!given) refuse("the axes of {} must be known at export time", node.op_type());
  ensure(rank > 0 || given->empty(), "{} is applied to an axis of a scalar", node.op_type());
  Ints axes = wrap_axes(*given, rank);
  if (axes != *given || (!node.input(input) && !axes.empty())) {
    node.inputs.resize(std::max(node.inputs.size(), input + 1));
    node.inputs[input] = ints(axes);
  }
  return axes;
}

Shape elements_of(Value integers) {
  if (const Shape* contents = integers.contents()) return *contents;
  if (const std::optional<Ints> numbers = known_ints(integers)) return to_shape(*numbers);
  if (!integers.numel().is_static()) refuse("the rank of a tensor must be known at export time");
  Shape elements(integers.numel().value(), Dim::unknown());
  return elements;
}

void check_same_dtype(const Node& node, size_t first, size_t count) {
  const DType dtype = node.input(first).dtype();
  for (size_t i = first; i < node.inputs.size() && i - first < count; ++i) {
    const Value input = node.inputs[i];
    if (input) ensure(input.dtype() == dtype, "{} is given both {} and {}", node.op_type(), dtype, input.dtype());
  }
}

Dim merge_equal(Dim a, Dim b) {
  require(!a.is_static() || !b.is_static() || a == b, "sizes {} and {} must be equal", a, b);
  return b.is_static() || a.is_unknown() ? b : a;
}

}  // namespace infer
int64_t most_found(const Node& node) {
  const bool searches_first = node.op == Op::kNonZero || (node.op == Op::kUnique && node.find("axis") == nullptr);
  const bool searches_second = node.op == Op::kCompress || node.op == Op::kNonMaxSuppression;
  return searches_first || searches_second ? node.input(searches_first ? 0 : 1).numel().range().max : INT64_MAX;
}

}  // namespace pt2onnx::inline graph
