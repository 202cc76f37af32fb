// Looking values up among others.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/order.h"
#include "lower/math/reductions.h"
#include "lower/math/scan.h"

namespace pt2onnx::lower::math {
namespace {

/// Up to here, comparing each value with every candidate beats a binary search.
constexpr int64_t kFewCandidates = 32;

/// Negated, so that a NaN lies beyond every edge.
Value lies_beyond(Value values, Value edges, bool right) { return ~(right ? edges > values : edges >= values); }

Value take_along_last(Value table, Value positions) {
  return table.rank() == 1 ? op::Gather(table, positions) : op::GatherElements(table, positions, {.axis = -1});
}

Value binary_search(Value edges, Value values, bool right) {
  const Dim count = edges.size(-1);
  const Values whole = {zeros(values.shape(), DType::kInt64), full(values.shape(), count, DType::kInt64)};
  return for_doubling_strides(count + 1, whole, [&](Dim /*stride*/, const Values& range) {
    const Value middle = minimum((range[0] + range[1]) / 2, count - 1);
    const Value goes_up = lies_beyond(values, take_along_last(edges, middle), right);
    return Values{where(goes_up, middle + 1, range[0]), where(goes_up, range[1], middle)};
  })[0];
}

Value searchsorted(Value edges, Value values, bool int32, bool right, std::optional<std::string_view> side,
                   std::optional<Value> sorter) {
  if (sorter) edges = take_along_last(edges, *sorter);
  return cast(search_sorted(edges, values, right || side == "right"), int32 ? DType::kInt32 : DType::kInt64);
}

Value bucketize(Value values, Value edges, bool int32, bool right) {
  return searchsorted(edges, values, int32, right, {}, {});
}

Value is_among(Value values, Value candidates) {
  if (candidates.size(0) == 1) return equal(values, squeeze(candidates, {0}));
  if (known_le(candidates.size(0), kFewCandidates)) return any(equal(unsqueeze(values, {-1}), candidates), {-1});
  const Value sorted = sort(candidates, 0).values;
  const Value edges = is_floating(sorted.dtype()) ? where(is_nan(sorted), kInfinity, sorted) : sorted;
  const Value place = search_sorted(edges, values, false);
  return (place < sorted.size(0)) & equal(op::Gather(pad_axis(sorted, 0, 0, 1), place), values);
}

Value isin(Value values, Value candidates, Ignored /*assume_unique*/, bool invert) {
  const Value found = is_among(values, flatten(candidates));
  return invert ? ~found : found;
}

}  // namespace

Value search_sorted(Value edges, Value values, bool right) {
  if (!known_le(edges.size(-1), kFewCandidates)) return binary_search(edges, values, right);
  if (edges.rank() > 1) edges = unsqueeze(edges, {-2});
  return count_nonzero(lies_beyond(unsqueeze(values, {-1}), edges, right), {-1});
}

void register_search(Registry& r) {
  r.add("searchsorted.Tensor searchsorted.Scalar", searchsorted).promote(Promote::kCommon, {"sorter"});
  r.add("bucketize.Tensor bucketize.Scalar", bucketize).promote(Promote::kCommon);
  r.add("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor", isin).promote(Promote::kCommon);
}

}  // namespace pt2onnx::lower::math
