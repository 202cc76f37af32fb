#include "legalize/indices.h"

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "legalize/bounds.h"

namespace pt2onnx::legalize {
namespace {

Value scaled(Value index, Dim factor) { return factor == 1 ? index : index * factor; }

}  // namespace

Value from_front(Value index, Dim size) {
  const Bounds bounds = bounds_of(index);
  index = cast(index, DType::kInt64);
  if (bounds.low >= 0) return index;
  return index + (bounds.high < 0 ? to_value(size) : cast(index < 0, DType::kInt64) * size);
}

Value flat_index(const Values& coordinates, const Shape& shape) {
  if (coordinates.empty()) return to_value(0);
  Value index = coordinates.front();
  for (size_t axis = 1; axis < coordinates.size(); ++axis) index = scaled(index, shape[axis]) + coordinates[axis];
  return index;
}

Values coordinates(const Shape& shape) {
  Values all;
  for (const Dim size : shape) all.push_back(arange_along(size, std::ssize(all), std::ssize(shape)));
  return all;
}

Value positions(const Shape& shape) { return flat_index(coordinates(shape), shape); }

Value take(Value x, Value index) { return op::Gather(flatten(x), index); }

Value windows(Value x, int64_t axis, Dim count, Dim stride, Dim length, Dim dilation) {
  const Value index = scaled(arange_along(count, 0, 2), stride) + scaled(arange(length), dilation);
  return op::Gather(x, index, {.axis = axis});
}

void remove_negative_indices() {
  Builder& builder = Builder::current();
  const int64_t first_new_node = builder.graph().nodes_created();
  rewrite([&](Node& node) -> Replacement {
    const bool is_kept =
        node.op == Op::kGather || (node.op == Op::kScatterElements && node.get_string("reduction") == "none");
    if (!is_kept || node.id >= first_new_node || bounds_of(node.input(1)).low >= 0) return {};
    Values inputs = node.inputs;
    inputs[1] = from_front(inputs[1], inputs[0].size(node.get_int("axis")));
    return builder.emit_like(node, inputs);
  });
}

}  // namespace pt2onnx::legalize
