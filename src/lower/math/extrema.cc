// The greatest and least elements, and where they are. In PyTorch a NaN is both; ONNX Runtime skips it.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::math {
namespace {

/// NaN if an element is, and otherwise no less than any element.
Value upper_bound_or_nan(Value x, const Ints& axes, bool keep) {
  return op::ReduceL1(x, ints(axes), {.keepdims = keep ? 1 : 0});
}

template <bool kLargest>
Value extreme(Value x, const Ints& axes, bool keep) {
  const Value found = kLargest ? reduce_max(x, axes, keep) : reduce_min(x, axes, keep);
  return is_floating(x.dtype()) && !axes.empty() ? minimum(found, upper_bound_or_nan(x, axes, keep)) : found;
}

template <bool kLargest>
Value extreme_over(Value x, const std::optional<Ints>& dims, bool keep) {
  return extreme<kLargest>(x, reduced_axes(x, dims), keep);
}

template <bool kLargest>
Value first_extreme(Value x, int64_t axis, bool keep) {
  if (x.dtype() == DType::kBool) x = cast(x, DType::kInt32);
  return kLargest ? op::ArgMax(x, {.axis = axis, .keepdims = keep ? 1 : 0})
                  : op::ArgMin(x, {.axis = axis, .keepdims = keep ? 1 : 0});
}

template <bool kLargest>
Value position(Value x, std::optional<int64_t> dim, bool keep) {
  if (!dim || x.rank() == 0) return reshape(position<kLargest>(flatten(x), 0, false), Shape(keep ? x.rank() : 0, 1));
  const int64_t axis = wrap_axis(*dim, x.rank());
  const Value found = first_extreme<kLargest>(x, axis, keep);
  if (!is_floating(x.dtype())) return found;
  return where(is_nan(upper_bound_or_nan(x, {axis}, keep)), first_extreme<true>(is_nan(x), axis, keep), found);
}

template <bool kLargest>
Values extreme_and_position(Value x, int64_t dim, bool keep) {
  return {extreme<kLargest>(x, reduced_axis(x, dim), keep), position<kLargest>(x, dim, keep)};
}

template <bool kLargest>
void register_extreme(Registry& r, const std::string& name) {
  r.add(name, [](Value x) { return extreme_over<kLargest>(x, {}, false); });
  r.add(name + ".dim", extreme_and_position<kLargest>);
  r.add("a" + name, extreme_over<kLargest>);
  r.add("arg" + name, position<kLargest>);
  r.add("prims::a" + name, [](Value x, const std::optional<Ints>& dims, std::optional<DType> dtype) {
    return extreme_over<kLargest>(cast(x, dtype.value_or(x.dtype())), dims, false);
  });
}

Values aminmax(Value x, std::optional<int64_t> dim, bool keep) {
  const Ints axes = reduced_axis(x, dim);
  return {amin(x, axes, keep), amax(x, axes, keep)};
}

}  // namespace

Value amax(Value x, const Ints& axes, bool keep_axes) { return extreme<true>(x, axes, keep_axes); }

Value amin(Value x, const Ints& axes, bool keep_axes) { return extreme<false>(x, axes, keep_axes); }

void register_extrema(Registry& r) {
  register_extreme<true>(r, "max");
  register_extreme<false>(r, "min");
  r.add("aminmax _aminmax.dim", aminmax);
  r.add("_aminmax", [](Value x) { return aminmax(x, {}, false); });
}

}  // namespace pt2onnx::math
