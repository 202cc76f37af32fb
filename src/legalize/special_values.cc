// Operators that treat NaN and the infinities as PyTorch does. A node that must is noted with `keeps_nan`.

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "legalize/indices.h"
#include "legalize/legalize.h"
#include "legalize/special_sources.h"

namespace pt2onnx::legalize {
namespace {

bool is_used(const Node& node, size_t output) {
  return output < node.outputs.size() && node.output(output).data().uses > 0;
}

/// The node's operator as the runtime computes it.
Values unchecked(const Node& node, Values inputs) {
  Node plain{.op = node.op, .inputs = std::move(inputs), .attributes = node.attributes};
  plain.erase("keeps_nan");
  return Builder::current().emit(std::move(plain));
}

/// A second pool ranks the elements by their kind alone: 0 for -inf, 1 for a number, and from 2 on for NaN.
Values exact_max_pool(const Node& node) {
  const auto pool = [&](Value x) { return unchecked(node, {x}); };
  const Value x = node.input(0);
  const DType dtype = x.dtype();
  const Values plain = pool(x);
  if (!is_floating(dtype)) {
    const Value first = pool(zeros(x.shape(), DType::kFloat32))[1];
    return {plain[0], where(plain[0] > lowest(dtype), plain[1], first)};
  }
  // Of several NaNs, PyTorch points at the last.
  const bool has_indices = is_used(node, 1);
  const DType rank_dtype = has_indices ? DType::kFloat64 : dtype;
  const Term nan_rank = has_indices ? Term(cast(positions(subshape(x.shape(), 2)) + 2, rank_dtype)) : Term(2);
  const Values kinds = pool(where(op::IsNaN(x), nan_rank, cast(x > lowest(dtype), rank_dtype)));
  const Value y = where(kinds[0] > 1, NAN, where(kinds[0] < 1, lowest(dtype), plain[0]));
  if (!has_indices) return {y};
  return {y, where(y > least_finite(dtype), plain[1], kinds[1])};
}

/// NaNs rank with the infinities. Their places are then filled from a second sort, of the kinds of element.
Values exact_top_k(const Node& node) {
  const auto top = [&](Value keys) { return unchecked(node, {keys, node.input(1)}); };
  const Value x = node.input(0), is_nan = op::IsNaN(x);
  const Scalar infinity = highest(x.dtype());
  const Values by_size = top(where(is_nan, infinity, x));
  const Values by_kind = top(cast(is_nan, DType::kFloat32) - cast(x < infinity, DType::kFloat32));
  const Value indices = where(by_size[0] < infinity, by_size[1], by_kind[1]);
  return {op::GatherElements(x, indices, {.axis = node.get_int("axis")}), indices};
}

Values exact_root(const Node& node) {
  const Value x = node.input(0);
  return {where(x > -least_finite(x.dtype()), x, unchecked(node, {x}).front())};
}

Values exact_exponential(const Node& node) {
  constexpr double kUnderflowsBelow = -746;
  return {where(node.input(0) < kUnderflowsBelow, 0, unchecked(node, node.inputs).front())};
}

/// A NaN, an infinity or nothing but -inf spoils the whole row.
Values exact_softmax(const Node& node) {
  const Value x = node.input(0);
  const auto count = [&](Value flags) {
    return reduce_sum(cast(flags, DType::kFloat32), {node.get_int("axis")}, true);
  };
  const Value is_sound = (count(op::IsNaN(x) | equal(x, highest(x.dtype()))) < 1) & (count(x > lowest(x.dtype())) > 0);
  return {where(is_sound, unchecked(node, {x}).front(), NAN)};
}

/// NaN if an element is, and otherwise no less than any element.
Value bound_or_nan(const Node& node, Value axes) {
  return op::ReduceL1(node.input(0), axes, {.keepdims = node.get_int("keepdims")});
}

Values exact_extremum(const Node& node) {
  return {minimum(unchecked(node, node.inputs).front(), bound_or_nan(node, node.input(1)))};
}

Value any_in_reduction(const Node& node, Value flags) {
  return op::ReduceSum(cast(flags, DType::kFloat32), node.input(1), {.keepdims = node.get_int("keepdims")}) > 0;
}

/// For a runtime whose Min loses NaN too.
Values extremum_by_counting(const Node& node) {
  return {where(any_in_reduction(node, op::IsNaN(node.input(0))), NAN, unchecked(node, node.inputs).front())};
}

Values exact_or_infinite_extremum(const Node& node) {
  const Value x = node.input(0);
  const Scalar start = node.op == Op::kReduceMax ? lowest(x.dtype()) : highest(x.dtype());
  return {where(any_in_reduction(node, not_equal(x, start)), extremum_by_counting(node).front(), start)};
}

Values exact_clamp(const Node& node) {
  Value y = unchecked(node, node.inputs).front();
  for (const Value x : node.inputs) {
    if (x && (!x.known_number() || std::isnan(*x.known_number()))) y = where(op::IsNaN(x), x, y);
  }
  return {y};
}

Values exact_position(const Node& node) {
  const int64_t axis = node.get_int("axis");
  const Value flags = cast(op::IsNaN(node.input(0)), DType::kInt32);
  const Value first_nan = op::ArgMax(flags, {.axis = axis, .keepdims = node.get_int("keepdims")});
  return {where(op::IsNaN(bound_or_nan(node, ints({axis}))), first_nan, unchecked(node, node.inputs).front())};
}

/// A sum keeps the NaN that a comparison forgets.
Values exact_scatter(const Node& node) {
  const auto nans = [](Value numbers) { return where(op::IsNaN(numbers), numbers, 0); };
  return {unchecked(node, node.inputs).front() +
          op::ScatterElements(nans(node.input(0)), node.input(1), nans(node.input(2)),
                              {.axis = node.get_int("axis"), .reduction = "add"})};
}

struct Repair {
  Op op;
  Quirk quirk;
  Values (*apply)(const Node&);
};

/// Of those that apply to an operator, the last is used.
constexpr Repair kRepairs[] = {
    {Op::kArgMax, Quirk::kExtremaSkipNaN, exact_position},
    {Op::kArgMin, Quirk::kExtremaSkipNaN, exact_position},
    {Op::kReduceMax, Quirk::kExtremaSkipNaN, exact_extremum},
    {Op::kReduceMin, Quirk::kExtremaSkipNaN, exact_extremum},
    {Op::kReduceMax, Quirk::kClampsSkipNaN, extremum_by_counting},
    {Op::kReduceMin, Quirk::kClampsSkipNaN, extremum_by_counting},
    {Op::kReduceMax, Quirk::kExtremaMissInfinity, exact_or_infinite_extremum},
    {Op::kReduceMin, Quirk::kExtremaMissInfinity, exact_or_infinite_extremum},
    {Op::kRelu, Quirk::kClampsSkipNaN, exact_clamp},
    {Op::kClip, Quirk::kClampsSkipNaN, exact_clamp},
    {Op::kMax, Quirk::kClampsSkipNaN, exact_clamp},
    {Op::kMin, Quirk::kClampsSkipNaN, exact_clamp},
    {Op::kHardSigmoid, Quirk::kClampsSkipNaN, exact_clamp},
    {Op::kScatterElements, Quirk::kExtremaSkipNaN, exact_scatter},
    {Op::kGlobalMaxPool, Quirk::kPoolsSkipSpecialValues, exact_max_pool},
    {Op::kMaxPool, Quirk::kPoolsSkipSpecialValues, exact_max_pool},
    {Op::kSqrt, Quirk::kRootsLoseInfinity, exact_root},
    {Op::kExp, Quirk::kPowersMissZero, exact_exponential},
    {Op::kExp, Quirk::kPowersSkipNaN, exact_clamp},
    {Op::kSigmoid, Quirk::kPowersSkipNaN, exact_clamp},
    {Op::kTanh, Quirk::kPowersSkipNaN, exact_clamp},
    {Op::kSoftmax, Quirk::kPowersSkipNaN, exact_softmax},
    {Op::kLogSoftmax, Quirk::kPowersSkipNaN, exact_softmax},
    {Op::kTopK, Quirk::kSortsMisplaceNaN, exact_top_k},
};

/// Where its variance is infinite, a norm has no numbers to give.
bool is_root_of_variance(const Node& node) {
  const Node* sum = producer(node.input(0), Op::kAdd);
  return sum != nullptr && is_kept_from_zero(node.input(0)) && producer(sum->input(0), Op::kReduceMean) != nullptr;
}

/// The lowerings note the extrema. These operators are too common to repair unless something special can reach them.
bool is_exposed(const Node& node, Quirk quirk, SpecialSources& sources) {
  const Value x = node.input(0);
  switch (node.op) {
    case Op::kMaxPool:
      return is_floating(x.dtype()) ? sources.reach(x) : is_used(node, 1);
    case Op::kRelu:
    case Op::kClip:
    case Op::kHardSigmoid:
    case Op::kSigmoid:
    case Op::kTanh:
    case Op::kMax:
    case Op::kMin:
      return is_floating(x.dtype()) && std::any_of(node.inputs.begin(), node.inputs.end(), [&](Value operand) {
               return operand && !operand.constant() && sources.reach(operand);
             });
    case Op::kExp:
      return (x.dtype() == DType::kFloat64 || quirk == Quirk::kPowersSkipNaN) && sources.reach(x);
    case Op::kSoftmax:
    case Op::kLogSoftmax:
      return sources.reach(x);
    case Op::kSqrt:
      return x.dtype() != DType::kFloat64 && !is_root_of_variance(node) && sources.reach(x);
    default:
      return (node.op == Op::kGlobalMaxPool || node.op == Op::kTopK) && sources.reach(x);
  }
}

}  // namespace

void keep_special_values(const Profile& profile) {
  std::array<const Repair*, kOpCount> repairs{};
  for (const Repair& repair : kRepairs) {
    if (profile.quirks.contains(repair.quirk)) repairs.at(static_cast<size_t>(repair.op)) = &repair;
  }
  const auto repair_of = [&](const Node& node) { return repairs.at(static_cast<size_t>(node.op)); };
  const auto is_noted = [&](const Node& node) { return repair_of(node) && node.find("keeps_nan") != nullptr; };
  Graph& graph = Builder::current().graph();
  if (!graph.any_node([&](const Node& node) { return repair_of(node) != nullptr; })) return;
  SpecialSources sources;
  bool is_any_noted = false;
  for (Node* node : schedule(graph)) {
    if (repair_of(*node) && is_exposed(*node, repair_of(*node)->quirk, sources)) node->set("keeps_nan", int64_t{1});
    is_any_noted = is_any_noted || is_noted(*node);
  }
  if (is_any_noted) rewrite([&](const Node& node) { return is_noted(node) ? repair_of(node)->apply(node) : Values(); });
}

}  // namespace pt2onnx::legalize
