// Reading and writing by index. All of it comes down to Gather, which leaves infinities and NaN where they are.

#include "graph/control.h"
#include "legalize/bounds.h"
#include "legalize/carriers.h"
#include "legalize/indices.h"
#include "legalize/padding/padding.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// The flat indices of the elements that GatherElements or ScatterElements names.
Value named_elements(const Node& node) {
  const Value x = node.input(0), index = node.input(1);
  const int64_t axis = node.get_int("axis");
  Values place = coordinates(index.shape());
  place[axis] = from_front(index, x.size(axis));
  return flat_index(place, x.shape());
}

/// The data of GatherND or ScatterND with the indexed axes merged into one, and the indices on that axis.
std::pair<Value, Value> named_rows(const Node& node, int64_t batch_rank) {
  const Value x = node.input(0), index = node.input(1);
  const Shape places = without(index.shape(), -1);
  const int64_t depth = batch_rank + index.size(-1).value();
  Values place = coordinates(places);
  place.resize(batch_rank);
  for (const int64_t axis : iota(batch_rank, depth)) {
    place.push_back(from_front(select(index, -1, axis - batch_rank), x.size(axis)));
  }
  const Shape indexed = subshape(x.shape(), 0, depth);
  return {reshape(x, join({product(indexed)}, subshape(x.shape(), depth))), expand(flat_index(place, indexed), places)};
}

Value gather_nd(const Node& node) {
  const auto [rows, index] = named_rows(node, node.get_int("batch_dims"));
  return op::Gather(rows, index);
}

/// For each row, one of the updates that name it, or the number of updates if none does.
Value one_update_per_row(Value index, Dim rows, const Capabilities& target) {
  const Dim count = index.size(0);
  if (target.has(Op::kScatterElements))
    return op::ScatterElements(full({rows}, count, DType::kInt64), index, arange(count));
  // Counting from 1 leaves 0 for a column that stands for "none", and wins only when alone.
  const Value hits = cast(equal(arange_along(rows, 0, 2), index), DType::kInt32);
  const Value last =
      op::ArgMax(pad_axis(hits * cast(arange(count) + 1, DType::kInt32), 1, 1, 0), {.axis = 1, .keepdims = 0});
  return from_front(last - 1, count + 1);
}

Value overwrite_rows(Value rows, Value index, Value updates, const Capabilities& target) {
  const Dim count = index.size(0);
  const Value chosen = one_update_per_row(index, rows.size(0), target);
  return op::Gather(concat({updates, rows}, 0), where(chosen < count, chosen, arange(rows.size(0)) + count));
}

Scalar neutral_element(std::string_view reduction, DType dtype) {
  if (reduction == "add" || reduction == "mul") return reduction == "mul" ? 1 : 0;
  return reduction == "max" ? lowest(dtype) : highest(dtype);
}

Value combine(Value a, Value b, std::string_view reduction) {
  if (reduction == "add" || reduction == "mul") return reduction == "add" ? op::Add(a, b) : op::Mul(a, b);
  return reduction == "max" ? op::Max({a, b}) : op::Min({a, b});
}

/// Each round applies one update to every row that has any left, and sends those updates to a spare last row.
/// So there are as many rounds as the most frequent index has repeats.
Value reduce_into_rows(Value rows, Value index, Value updates, std::string_view reduction, const Capabilities& target) {
  const Dim spare = rows.size(0);
  const Value choices = pad_axis(updates, 0, 0, 1, neutral_element(reduction, rows.dtype()));
  const Value numbers = arange(index.size(0));
  const Values done = loop(index.size(0), {}, {rows, index}, [&](Dim /*round*/, const Values& state) {
    const Value chosen = one_update_per_row(state[1], spare + 1, target);
    const Value left = where(equal(op::Gather(chosen, state[1]), numbers), spare, state[1]);
    return LoopStep{.carried = {combine(state[0], op::Gather(choices, slice(chosen, 0, 0, -1)), reduction), left},
                    .keep_going = reduce_min(left, {0}) < spare};
  });
  return done[0];
}

Value scatter_rows(const Node& node, Value rows, Value index, const Capabilities& target) {
  index = flatten(index);
  const Value updates = reshape(node.input(2), with_size(rows.shape(), 0, index.size(0)));
  const std::string_view reduction = node.get_string("reduction");
  const Value written = reduction == "none" ? overwrite_rows(rows, index, updates, target)
                                            : reduce_into_rows(rows, index, updates, reduction, target);
  return reshape_like(written, node.input(0));
}

Value scatter_elements(const Node& node, const Capabilities& target) {
  return scatter_rows(node, flatten(node.input(0)), named_elements(node), target);
}

Value scatter_nd(const Node& node, const Capabilities& target) {
  const auto [rows, index] = named_rows(node, 0);
  return scatter_rows(node, rows, index, target);
}

bool reduces(const Node& node) { return node.get_string("reduction") != "none"; }

bool reduces_to_extremum(const Node& node) {
  return node.get_string("reduction") == "max" || node.get_string("reduction") == "min";
}

/// ONNX Runtime registers these dtypes, and then fails to reduce them.
Values scatter_reducing_wide_dtypes(const Node& node) {
  const DType dtype = node.input(0).dtype(), wide = dtype == DType::kBool ? DType::kInt32 : computation_dtype(dtype);
  return reduces(node) && wide != dtype ? run_as(node, {wide, node.input(1).dtype(), wide}) : Values{};
}

Value one_hot(const Node& node) {
  const Dim depth = to_dim(cast(node.input(1), DType::kInt64), {.min = 0});
  const int64_t rank = node.output().rank(), axis = wrap_axis(node.get_int("axis"), rank);
  const Value index = unsqueeze(from_front(cast(node.input(0), DType::kInt64), depth), {axis});
  return op::Gather(node.input(2), cast(equal(index, arange_along(depth, axis, rank)), DType::kInt64));
}

bool may_count_from_end(const Node& node) {
  return is_floating(node.input(0).dtype()) || bounds_of(node.input(0)).low < 0;
}

/// ONNX Runtime has kernels for just a few combinations of the three dtypes.
bool one_hot_lacks_kernel(const Node& node) {
  const DType values = node.input(2).dtype();
  return node.input(0).dtype() != DType::kInt64 || node.input(1).dtype() != DType::kInt64 ||
         (values != DType::kInt64 && values != DType::kFloat32);
}

Value compress(const Node& node) {
  const Value index = flatten(op::NonZero(node.input(1)));
  if (node.find("axis") == nullptr) return take(node.input(0), index);
  return op::Gather(node.input(0), index, {.axis = node.get_int("axis")});
}

Value non_zero(const Node& node, const Capabilities& target) {
  if (!target.has(Op::kScatterND)) return {};  // Without a scatter, it would compare all pairs of elements.
  const Value x = at_least_1d(node.input(0));
  const Found found = find_true(flatten(cast(x, DType::kBool)));
  return unravel(slice(found.places, 0, 0, found.count), x.shape());
}

Value non_zero_of_known_dtype(const Node& node, const Capabilities& target) {
  const Value x = node.input(0);
  return target.takes(Op::kNonZero, x.dtype()) ? Value() : op::NonZero(cast(x, DType::kBool));
}

}  // namespace

void register_indexing_rules(Rulebook& rules) {
  rules.decompose({Op::kGatherElements}, [](const Node& node) { return take(node.input(0), named_elements(node)); });
  rules.decompose({Op::kGatherND}, gather_nd);
  rules.decompose_below(12, Op::kGatherND, [](const Node& node) { return node.get_int("batch_dims") != 0; });

  rules.decompose({Op::kScatterElements}, scatter_elements);
  rules.decompose({Op::kScatterND}, scatter_nd);
  for (const Op scatter : {Op::kScatterElements, Op::kScatterND}) {
    rules.decompose_below(16, scatter, reduces);
    rules.decompose_below(18, scatter, reduces_to_extremum);
    rules.for_quirk(Quirk::kNarrowScatters, {scatter}, scatter_reducing_wide_dtypes);
  }

  rules.decompose({Op::kOneHot}, one_hot);
  rules.decompose_below(11, Op::kOneHot, may_count_from_end);
  rules.decompose_for_quirk(Quirk::kFewOneHots, Op::kOneHot, one_hot_lacks_kernel);
  rules.decompose({Op::kCompress}, compress);
  rules.decompose({Op::kNonZero}, non_zero);
  rules.always({Op::kNonZero}, non_zero_of_known_dtype);
}

}  // namespace pt2onnx::legalize
