// The greatest and least elements, and where they are. In PyTorch a NaN is both.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

template <bool kLargest>
Value extreme(Value x, const Ints& axes, bool keep) {
  if (!is_floating(x.dtype()) || axes.empty()) return kLargest ? reduce_max(x, axes, keep) : reduce_min(x, axes, keep);
  return kLargest ? op::ReduceMax(x, ints(axes), {.keepdims = keep ? 1 : 0, .keeps_nan = 1})
                  : op::ReduceMin(x, ints(axes), {.keepdims = keep ? 1 : 0, .keeps_nan = 1});
}

template <bool kLargest>
Value extreme_over(Value x, const std::optional<Ints>& dims, bool keep) {
  return extreme<kLargest>(x, reduced_axes(x, dims), keep);
}

template <bool kLargest>
Value position(Value x, std::optional<int64_t> dim, bool keep) {
  if (!dim || x.rank() == 0) return reshape(position<kLargest>(flatten(x), 0, false), Shape(keep ? x.rank() : 0, 1));
  if (x.dtype() == DType::kBool) x = cast(x, DType::kInt32);
  const auto keeps_nan = is_floating(x.dtype()) ? std::optional<int64_t>(1) : std::nullopt;
  return kLargest ? op::ArgMax(x, {.axis = *dim, .keepdims = keep ? 1 : 0, .keeps_nan = keeps_nan})
                  : op::ArgMin(x, {.axis = *dim, .keepdims = keep ? 1 : 0, .keeps_nan = keeps_nan});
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

}  // namespace pt2onnx::lower::math
