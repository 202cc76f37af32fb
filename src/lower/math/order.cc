// Sorting and order statistics.

#include "lower/math/order.h"

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"
#include "lower/math/scan.h"

namespace pt2onnx::lower::math {
namespace {

op::TopKResults top(Value x, Dim count, int64_t axis, bool largest) {
  const Value keys = at_least_1d(x.dtype() == DType::kBool ? cast(x, DType::kInt32) : x);
  auto [values, indices] = op::TopK(keys, sizes({count}), {.axis = axis, .largest = largest ? 1 : 0});
  if (x.rank() == 0) return {x, zeros({}, DType::kInt64)};
  return {cast(values, x.dtype()), indices};
}

Values as_tuple(const op::TopKResults& found) { return {found.values, found.indices}; }

/// Puts the value and the index that were found along an axis into the shape of a reduction.
Values as_reduction(const op::TopKResults& found, Value x, int64_t dim, bool keep) {
  const Ints axes = x.rank() == 0 ? Ints{0} : reduced_axis(x, dim);
  keep = keep && x.rank() != 0;
  return {drop_axes(found.values, axes, keep), drop_axes(found.indices, axes, keep)};
}

op::TopKResults at_positions(const op::TopKResults& sorted, int64_t axis, Value positions) {
  return {op::GatherElements(sorted.values, positions, {.axis = axis}),
          op::GatherElements(sorted.indices, positions, {.axis = axis})};
}

op::TopKResults kth_smallest(Value x, Dim k, int64_t axis) {
  const op::TopKResults smallest = top(x, k, axis, false);
  return {slice(smallest.values, axis, k - 1, k), slice(smallest.indices, axis, k - 1, k)};
}

Values kthvalue(Value x, Dim k, int64_t dim, bool keep) {
  return as_reduction(kth_smallest(at_least_1d(x), k, dim), x, dim, keep);
}

/// The lower of the middle elements. Unless NaNs are skipped, the first one is the result.
template <bool kSkipNaN>
Values median_along(Value x, int64_t dim, bool keep) {
  const Value line = at_least_1d(x);
  const Dim length = line.size(dim);
  if (!is_floating(x.dtype())) return kthvalue(x, floor_div(length + 1, 2), dim, keep);
  const Value numbers = count_nonzero(~is_nan(line), {dim}, true);
  const Dim middle = floor_div(length - 1, 2);
  const Value position =
      kSkipNaN ? where(numbers > 0, (numbers - 1) / 2, middle) : where(numbers < length, numbers, middle);
  return as_reduction(at_positions(sort(line, dim), dim, position), x, dim, keep);
}

template <bool kSkipNaN>
Value median(Value x) {
  // Nothing has the median NaN, or what that converts to.
  const Scalar nothing = is_floating(x.dtype()) ? Scalar(kNaN) : byte_width(x.dtype()) >= 4 ? lowest(x.dtype()) : 0;
  return median_along<kSkipNaN>(pad_axis(flatten(x), 0, 0, max(1 - x.numel(), 0), nothing), 0, false)[0];
}

/// The least of the most frequent values, at its last place.
Values mode(Value x, int64_t dim, bool keep) {
  const op::TopKResults sorted = sort(at_least_1d(x), dim);
  const Value values = sorted.values;
  const int64_t axis = wrap_axis(dim, values.rank());
  const Value positions = arange_along(values.size(axis), axis, values.rank());
  const Value previous = op::Gather(values, maximum(flatten(positions) - 1, 0), {.axis = axis});
  const Value run_starts = prefix_scan(where(equal(values, previous), 0, positions), axis,
                                       [](Value earlier, Value later) { return maximum(earlier, later); });
  return as_reduction(at_positions(sorted, axis, op::ArgMax(positions - run_starts, {.axis = axis})), x, dim, keep);
}

/// The values at fractional ranks along the last axis.
Value interpolate(Value sorted, Value ranks, std::string_view method) {
  const auto at = [&](Value whole) { return op::GatherElements(sorted, cast(whole, DType::kInt64), {.axis = -1}); };
  if (method == "lower") return at(op::Floor(ranks));
  if (method == "higher") return at(op::Ceil(ranks));
  if (method == "nearest") return at(op::Round(ranks));
  require(method == "linear" || method == "midpoint", "quantile has no interpolation `{}`", method);
  const Value weight = method == "linear" ? ranks - op::Floor(ranks) : Scalar(0.5).as(ranks.dtype());
  return call("lerp.Tensor", {at(op::Floor(ranks)), at(op::Ceil(ranks)), weight}).value();
}

template <bool kSkipNaN>
Value quantile(Value x, const Operand& q, std::optional<int64_t> dim, bool keep, std::string_view method) {
  const Value fractions = convert(q, x.dtype());
  const Value lines = dim ? move_axis(at_least_1d(x), *dim, -1) : flatten(x);
  const Value numbers = cast(count_nonzero(~is_nan(lines), {-1}, true), x.dtype());
  const Value last = Scalar(lines.size(-1) - 1).as(x.dtype());
  // NaNs sort to the end.
  const Value ranks = kSkipNaN ? at_least_1d(fractions) * maximum(numbers - 1, 0)
                               : where(numbers > last, at_least_1d(fractions) * last, last);
  Value result = move_axis(interpolate(sort(lines, -1).values, ranks, method), -1, 0);
  if (keep) {
    Shape shape = x.shape();
    for (const int64_t axis : reduced_axis(x, dim)) shape[axis] = 1;
    result = reshape(result, with_inserted(shape, 0, result.size(0)));
  }
  return fractions.rank() == 0 ? squeeze(result, {0}) : result;
}

}  // namespace

op::TopKResults sort(Value x, int64_t axis, bool descending) { return top(x, x.size(axis), axis, descending); }

void register_order(Registry& r) {
  constexpr std::string_view kTies = "Among equal elements, where PyTorch promises no order, the indices may differ.";
  r.add("sort", [](Value x, int64_t dim, bool descending) { return as_tuple(sort(x, dim, descending)); });
  r.add("sort.stable",
        [](Value x, Ignored /*stable*/, int64_t dim, bool descending) { return as_tuple(sort(x, dim, descending)); });
  r.add("argsort", [](Value x, int64_t dim, bool descending) { return sort(x, dim, descending).indices; });
  r.add("argsort.stable",
        [](Value x, Ignored /*stable*/, int64_t dim, bool descending) { return sort(x, dim, descending).indices; });
  r.add("msort", [](Value x) { return sort(x, 0).values; });
  r.add("topk", [](Value x, Dim k, int64_t dim, bool largest, Ignored /*sorted*/) {
     return as_tuple(top(x, k, dim, largest));
   }).limit("The result is always sorted. " + std::string(kTies));
  r.add("kthvalue", kthvalue).limit(kTies);
  r.add("median", median<false>);
  r.add("nanmedian", median<true>);
  r.add("median.dim", median_along<false>);
  r.add("nanmedian.dim", median_along<true>);
  r.add("mode", mode).limit(kTies);
  r.add("quantile quantile.scalar", quantile<false>);
  r.add("nanquantile nanquantile.scalar", quantile<true>);
}

}  // namespace pt2onnx::lower::math
