// Reductions, running sums and order.

#include <algorithm>

#include "graph/control.h"
#include "legalize/bounds.h"
#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

Ints reduced_axes(const Node& node) {
  const Ints axes = node.input(1) ? constant_ints(node, 1) : Ints{};
  return axes.empty() ? all_axes(node.input(0)) : wrap_axes(axes, node.input(0).rank());
}

bool keeps_axes(const Node& node) { return node.get_int("keepdims") != 0; }

Value sum_like(const Node& node, Value x) { return reduce_sum(x, reduced_axes(node), keeps_axes(node)); }

Value mean(const Node& node) {
  const Value x = widened(node.input(0));
  Dim count = 1;
  for (const int64_t axis : reduced_axes(node)) count = count * x.size(axis);
  return as_result_of(node, sum_like(node, x) / count);
}

Value l1_norm(const Node& node) { return sum_like(node, op::Abs(node.input(0))); }

Value l2_norm(const Node& node) {
  const Value x = widened(node.input(0));
  return as_result_of(node, op::Sqrt(sum_like(node, x * x)));
}

/// ONNX Runtime sums integers in float64, so the two halves of large ones are summed apart.
Value exact_integer_sum(const Node& node) {
  constexpr int64_t kHalfWord = int64_t{1} << 32;
  const Value x = node.input(0);
  if (x.dtype() != DType::kInt64 || bounds_of(x).is_within(kHalfWord)) return {};
  const Value low = cast(cast(x, DType::kInt32), DType::kInt64);
  return sum_like(node, (x - low) / kHalfWord) * kHalfWord + sum_like(node, low);
}

/// Multiplies the two halves of the first axis together, until one element is left.
Value product_of_first_axis(Value x) {
  const auto halve = [](Value rows) {
    const Dim half = floor_div(rows.size(0) + 1, 2);
    const Value even = pad_axis(rows, 0, 0, half * 2 - rows.size(0), 1);
    return slice(even, 0, 0, half) * slice(even, 0, half, INT64_MAX);
  };
  if (!known_lt(0, x.size(0))) x = pad_axis(x, 0, 0, 1, 1);
  while (x.size(0).is_static() && x.size(0) != 1) x = halve(x);
  if (x.size(0) == 1) return x;
  const Values done = loop(std::nullopt, to_value(x.size(0)) > 1, {x}, [&](Dim /*round*/, const Values& state) {
    const Value rows = halve(state[0]);
    return LoopStep{.carried = {rows}, .keep_going = to_value(rows.size(0)) > 1};
  });
  return assume_shape(done[0], with_size(x.shape(), 0, 1));
}

Value product_by_halves(const Node& node) {
  Value x = widened(node.input(0));
  const Ints axes = reduced_axes(node);
  for (const int64_t axis : axes) x = swap_axes(product_of_first_axis(swap_axes(x, axis, 0)), axis, 0);
  return as_result_of(node, keeps_axes(node) ? x : squeeze(x, axes));
}

/// ONNX Runtime multiplies integers in float64, which is exact for sizes but not for data.
bool is_product_of_integer_data(const Node& node) {
  const Value x = node.input(0);
  return is_integer(x.dtype()) && x.contents() == nullptr && !bounds_of(x).is_within(1);
}

/// Each round adds the elements twice as far back as the last. A triangular matrix would spread infinities.
Value running_sum(Value x, int64_t axis) {
  const Dim length = x.size(axis);
  if (length.is_static()) {
    for (int64_t reach = 1; reach < length.value(); reach *= 2) {
      x = x + pad_axis(slice(x, axis, 0, length - reach), axis, reach, 0);
    }
    return x;
  }
  const Value places = arange(length) + 1;
  const Values done =
      loop(std::nullopt, to_value(length) > 1, {x, to_value(1)}, [&](Dim /*round*/, const Values& state) {
        const Value source = places - state[1], reach = state[1] * 2;
        const Value earlier =
            op::Gather(pad_axis(state[0], axis, 1, 0), source * cast(source > 0, DType::kInt64), {.axis = axis});
        return LoopStep{.carried = {state[0] + earlier, reach}, .keep_going = reach < length};
      });
  return done[0];
}

Value cumulative_sum(const Node& node) {
  Value x = widened(node.input(0));
  const int64_t axis = wrap_axis(constant_ints(node, 1).front(), x.rank());
  const bool is_reversed = node.get_int("reverse") != 0;
  if (is_reversed) x = flip(x, {axis});
  if (node.get_int("exclusive") != 0) x = slice(pad_axis(x, axis, 1, 0), axis, 0, -1);
  x = running_sum(x, axis);
  return as_result_of(node, is_reversed ? flip(x, {axis}) : x);
}

/// Before opset 12, ties go to the first index.
Value arg_extremum_before_12(const Node& node) {
  if (node.get_int("select_last_index") == 0) return {};
  const int64_t axis = node.get_int("axis"), keep = node.get_int("keepdims");
  const Value x = flip(node.input(0), {axis});
  const Value from_end = node.op == Op::kArgMax ? op::ArgMax(x, {.axis = axis, .keepdims = keep})
                                                : op::ArgMin(x, {.axis = axis, .keepdims = keep});
  return to_value(x.size(axis) - 1) - from_end;
}

/// Before opset 11, TopK finds only the largest.
Values top_k_before_11(const Node& node) {
  if (node.get_int("largest") != 0) return {};
  const Value x = node.input(0), k = node.input(1);
  const int64_t axis = node.get_int("axis");
  if (!is_floating(x.dtype())) {
    const op::TopKResults top = op::TopK(~x, k, {.axis = axis});
    return {~top.values, top.indices};
  }
  // A negated NaN would still rank highest. So NaNs rank with the infinities, whose places are then filled in order.
  const auto top = [&](Value keys) { return op::TopK(keys, k, {.axis = axis}); };
  const Value is_below_infinity = x < highest(x.dtype());
  const op::TopKResults smallest = top(where(is_below_infinity, -x, lowest(x.dtype())));
  const Value by_class = top(cast(is_below_infinity, DType::kFloat32) - cast(op::IsNaN(x), DType::kFloat32)).indices;
  const Value indices = where(smallest.values > lowest(x.dtype()), smallest.indices, by_class);
  return {op::GatherElements(x, indices, {.axis = axis}), indices};
}

/// Sorts integers that no float holds by their low half and then, since ties keep their order, by their high half.
Values top_k_by_halves(const Node& node) {
  constexpr int64_t kHalfWord = int64_t{1} << 32;
  const Value x = node.input(0);
  if (x.dtype() != DType::kInt64) return {};
  const int64_t axis = node.get_int("axis");
  const auto order = [&](Value keys, Value count) {
    return Builder::current().emit_like(node, {cast(keys, DType::kFloat64), count})[1];
  };
  const auto pick = [&](Value from, Value index) { return op::GatherElements(from, index, {.axis = axis}); };
  const Value low = cast(cast(x, DType::kUInt32), DType::kInt64);
  const Value by_low = order(low, sizes({x.size(axis)}));
  const Value indices = pick(by_low, order(pick((x - low) / kHalfWord, by_low), node.input(1)));
  return {pick(x, indices), indices};
}

/// Before opset 10, k is an attribute, and positive.
Values top_k_before_10(const Node& node, const Capabilities& target) {
  const Value x = node.input(0);
  const int64_t axis = node.get_int("axis");
  const Dim k = to_dim(node.input(1), {.min = 0});
  if (k == 0) return {slice(x, axis, 0, 0), zeros(with_size(x.shape(), axis, 0), DType::kInt64)};
  if (node.input(1).constant() != nullptr) return {};
  if (!x.size(axis).is_static()) refuse_opset(node, target, "TopK with a computed k");
  const op::TopKResults all = op::TopK(x, sizes({x.size(axis)}), {.axis = axis});
  return {slice(all.values, axis, 0, k), slice(all.indices, axis, 0, k)};
}

Value global_pool(const Node& node) {
  const Value x = node.input(0);
  const Ints axes = iota(2, x.rank());
  return node.op == Op::kGlobalMaxPool ? reduce_max(x, axes, true) : reduce_mean(x, axes, true);
}

}  // namespace

void register_reduction_rules(Rulebook& rules) {
  rules.for_quirk(Quirk::kIntegersThroughFloats, {Op::kReduceSum}, exact_integer_sum);
  rules.decompose({Op::kReduceMean}, mean);
  rules.decompose({Op::kReduceL1}, l1_norm);
  rules.decompose_for_quirk(Quirk::kIntegersThroughFloats, Op::kReduceL1,
                            [](const Node& node) { return is_integer(node.input(0).dtype()); });
  rules.decompose({Op::kReduceL2}, l2_norm);
  rules.decompose({Op::kReduceProd}, product_by_halves);
  rules.decompose_for_quirk(Quirk::kIntegersThroughFloats, Op::kReduceProd, is_product_of_integer_data);
  rules.decompose({Op::kGlobalAveragePool, Op::kGlobalMaxPool}, global_pool);
  rules.decompose({Op::kCumSum}, cumulative_sum);
  rules.below(12, {Op::kArgMax, Op::kArgMin}, arg_extremum_before_12);
  rules.decompose({Op::kTopK}, top_k_by_halves);
  rules.below(11, {Op::kTopK}, top_k_before_11);
  rules.below(10, {Op::kTopK}, top_k_before_10);
}

}  // namespace pt2onnx::legalize
