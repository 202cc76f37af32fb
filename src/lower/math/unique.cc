// Distinct elements and slices.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/order.h"
#include "lower/math/reductions.h"
#include "lower/math/scan.h"

namespace pt2onnx::lower::math {
namespace {

struct Distinct {
  Value values;
  Value inverse;
  Value counts;
};

/// The first of each run of equal slices.
Distinct runs(Value x, int64_t axis) {
  const Dim length = x.size(axis);
  const Value positions = arange(length);
  Ints others = all_axes(x);
  std::erase(others, axis);
  const Value differs = any(not_equal(x, op::Gather(x, maximum(positions - 1, 0), {.axis = axis})), others);
  const Value is_start = differs | (positions < 1);
  const Value starts = op::Compress(positions, is_start, {.axis = 0});
  const Value ends = slice(concat({starts, sizes({length})}, 0), 0, 1, INT64_MAX);
  return {op::Gather(x, starts, {.axis = axis}), cumsum(cast(is_start, DType::kInt64), 0) - 1, ends - starts};
}

Distinct distinct_elements(Value line) {
  if (!is_floating(line.dtype())) {
    const op::UniqueResults found = op::Unique(line);
    return {found.y, found.inverse_indices, found.counts};
  }
  // Every NaN is distinct in PyTorch, and Unique does not say what it is.
  const op::TopKResults sorted = sort(line, 0);
  Distinct found = runs(sorted.values, 0);
  found.inverse = op::ScatterElements(found.inverse, sorted.indices, found.inverse);
  return found;
}

Distinct distinct_slices(Value x, int64_t axis) {
  const Value keys = is_floating(x.dtype()) ? reshape_like(distinct_elements(flatten(x)).inverse, x) : x;
  const op::UniqueResults found = op::Unique(keys, {.axis = axis});
  return {op::Gather(x, found.indices, {.axis = axis}), found.inverse_indices, found.counts};
}

/// Over all elements, what was not asked for is empty.
Values flat_results(const Distinct& found, Value x, bool with_inverse, bool with_counts) {
  const Value nothing = zeros({0}, DType::kInt64);
  return {found.values, with_inverse ? reshape_like(found.inverse, x) : nothing, with_counts ? found.counts : nothing};
}

Values unique(Value x, Ignored /*sorted*/, bool with_inverse, bool with_counts) {
  return flat_results(distinct_elements(flatten(x)), x, with_inverse, with_counts);
}

template <Distinct (*kFind)(Value, int64_t)>
Values along_axis(Value x, int64_t dim) {
  const Distinct found = kFind(x, wrap_axis(dim, x.rank()));
  return {found.values, found.inverse, found.counts};
}

Values unique_consecutive(Value x, bool with_inverse, bool with_counts, std::optional<int64_t> dim) {
  if (dim.value_or(0) < 0 && recorded_result() != nullptr) {
    throw Error(kUnsupportedUse, "torch.export records wrong sizes for unique_consecutive along a negative axis")
        .help("count the axis from the front");
  }
  if (dim && x.rank() > 1) return along_axis<runs>(x, *dim);
  return flat_results(runs(flatten(x), 0), x, with_inverse, with_counts);
}

}  // namespace

void register_unique(Registry& r) {
  r.add("_unique2", unique);
  r.add("_unique", [](Value x, Ignored sorted, bool with_inverse) {
    const Values results = unique(x, sorted, with_inverse, false);
    return Values{results[0], results[1]};
  });
  r.add("unique_dim", [](Value x, int64_t dim, Ignored /*sorted*/, Ignored /*inverse*/, Ignored /*counts*/) {
    return along_axis<distinct_slices>(x, dim);
  });
  r.add("unique_consecutive", unique_consecutive).limit("In a `.pt2`, `dim` cannot be negative.");
  r.add("unique_dim_consecutive",
        [](Value x, int64_t dim, Ignored /*inverse*/, Ignored /*counts*/) { return along_axis<runs>(x, dim); });
}

}  // namespace pt2onnx::lower::math
