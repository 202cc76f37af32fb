// Reshapes that need no arithmetic on sizes, or that a neighbouring node can do.

#include "optimize/reshapes.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

constexpr int64_t kNoAxis = -1;

/// A target of numbers, 0 for "as it was" and -1 for "what is left". No runtime can solve for -1 beside a size of 0,
/// so it needs the other sizes to be nonzero, unless the model itself has its -1 on that axis.
std::optional<Ints> constant_target(const Shape& from, const Shape& to, int64_t models_open_axis) {
  Ints target;
  int64_t open_axis = kNoAxis;
  bool others_may_be_zero = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_static() && to[axis] != 0) {
      target.push_back(to[axis].value());
    } else if (axis < from.size() && from[axis] == to[axis]) {
      target.push_back(0);
      others_may_be_zero = others_may_be_zero || !known_ne(to[axis], 0);
    } else if (open_axis == kNoAxis) {
      open_axis = std::ssize(target);
      target.push_back(-1);
    } else {
      return std::nullopt;
    }
  }
  if (open_axis != kNoAxis && others_may_be_zero && open_axis != models_open_axis) return std::nullopt;
  return target;
}

/// The axes of size 1 that `longer` has beyond `shorter`, if the shapes differ in nothing else.
std::optional<Ints> extra_ones(const Shape& longer, const Shape& shorter) {
  Ints axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

Value make_target_constant(Node& node) {
  const Shape* target = node.input(1).contents();
  if (!target || is_static(*target)) return {};
  const Value x = node.input(0);
  if (const Value cheap = reshape_cheaply(x, node.output().shape())) return cheap;
  const int64_t open_axis = std::find(target->begin(), target->end(), Dim(-1)) - target->begin();
  if (open_axis == std::ssize(*target)) return {};
  const std::optional<Ints> numbers = constant_target(x.shape(), node.output().shape(), open_axis);
  return numbers ? op::Reshape(x, ints(*numbers)) : Value();
}

/// Whether a Reshape's target says the same whatever the input's shape is: it has no 0 that copies a size.
bool ignores_input_shape(const Node& reshape) {
  if (reshape.get_int("allowzero") != 0) return true;
  const Shape* target = reshape.input(1).contents();
  return target && std::all_of(target->begin(), target->end(), [](Dim size) { return known_ne(size, 0); });
}

Value merge_reshapes(Node& node) {
  const Value source = before_reshaping(node.input(0));
  if (source == node.input(0)) return {};
  if (const Value cheap = reshape_cheaply(source, node.output().shape())) return cheap;
  return node.op == Op::kReshape && ignores_input_shape(node) ? reapply_to(node, 0, source) : Value();
}

/// A reduction can keep or drop its axes itself.
Value merge_into_reduction(Node& node) {
  const Node& inner = node.input(0).node();
  if (!has_trait(inner.op, Trait::kReduction) || !has_one_use(node.input(0)) || !inner.input(1)) return {};
  const std::optional<Ints> axes = known_ints(inner.input(1));
  if (!axes || axes->empty()) return {};
  const bool keeps_axes = inner.get_int("keepdims") != 0;
  Shape other;
  for (int64_t axis = 0; axis < inner.input(0).rank(); ++axis) {
    const bool is_reduced = std::find(axes->begin(), axes->end(), axis) != axes->end();
    if (!is_reduced || !keeps_axes) other.push_back(is_reduced ? 1 : inner.input(0).size(axis));
  }
  return other == node.output().shape() ? reapply_with(inner, inner.inputs, "keepdims", keeps_axes ? 0 : 1) : Value();
}

/// The axes that a Gather puts in have the shape of its indices.
Value merge_into_gather(Node& node) {
  const Node* gather = sole_producer(node.input(0), Op::kGather);
  if (!gather || !foldable(gather->input(1))) return {};
  const Shape& data = gather->input(0).shape();
  const Shape& result = node.output().shape();
  const int64_t axis = gather->get_int("axis");
  const int64_t end = std::ssize(result) - (std::ssize(data) - axis - 1);
  if (end < axis || subshape(result, 0, axis) != subshape(data, 0, axis)) return {};
  const Shape middle = subshape(result, axis, end);
  if (subshape(result, end) != subshape(data, axis + 1) || product(middle) != gather->input(1).numel()) return {};
  return reapply_to(*gather, 1, reshape(gather->input(1), middle));
}

/// Reducing axes of size 1 only changes the shape.
Value drop_trivial_reduction(Node& node) {
  const std::optional<Ints> axes = node.input(1) ? known_ints(node.input(1)) : std::nullopt;
  const Value x = node.input(0);
  if (!axes || axes->empty() || std::any_of(axes->begin(), axes->end(), [&](int64_t a) { return x.size(a) != 1; })) {
    return {};
  }
  return reshape_cheaply(x, node.output().shape());
}

}  // namespace

Value reshape_cheaply(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (const std::optional<Ints> axes = extra_ones(shape, x.shape())) return unsqueeze(x, *axes);
  if (const std::optional<Ints> axes = extra_ones(x.shape(), shape)) return squeeze(x, *axes);
  const std::optional<Ints> target = constant_target(x.shape(), shape, kNoAxis);
  return target ? assume_shape(op::Reshape(x, ints(*target)), shape) : Value();
}

Value before_reshaping(Value value) { return is_reshaping(value.node().op) ? value.node().input(0) : value; }

void add_reshapes(Patterns& patterns) {
  patterns.add_where(is_reshaping, merge_reshapes);
  patterns.add_where(is_reshaping, merge_into_reduction);
  patterns.add_where(is_reshaping, merge_into_gather);
  patterns.add(Op::kReshape, make_target_constant);
  patterns.add({Op::kReduceSum, Op::kReduceMean, Op::kReduceProd, Op::kReduceMax, Op::kReduceMin},
               drop_trivial_reduction);
}

}  // namespace pt2onnx::optimize
