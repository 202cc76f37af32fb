// Sums, products, means, variances and counts.

#include "lower/math/reductions.h"

#include <algorithm>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower::math {
namespace {

/// Integers and bools add up in int64, unless a dtype is given.
Value accumulated(Value x, std::optional<DType> dtype) {
  return cast(x, dtype.value_or(inexact_dtype(x.dtype()) == x.dtype() ? x.dtype() : DType::kInt64));
}

Value sum(Value x, const std::optional<Ints>& dims, bool keep, std::optional<DType> dtype) {
  const Ints axes = reduced_axes(x, dims);
  return dtype == DType::kBool ? any(x, axes, keep) : reduce_sum(accumulated(x, dtype), axes, keep);
}

/// Undoes a broadcast.
Value sum_to_size(Value x, const Shape& shape) {
  if (shape.empty()) return sum(x, {}, false, {});
  const int64_t added = x.rank() - std::ssize(shape);
  require(added >= 0, "{} does not broadcast to {}", shape, x.shape());
  Ints axes = iota(0, added);
  for (int64_t axis = added; axis < x.rank(); ++axis) {
    const Dim size = shape[axis - added];
    if (size == x.size(axis)) continue;
    if (size == 1) {
      axes.push_back(axis);
    } else if (!known_ne(size, 1)) {
      refuse("whether axis {} is summed depends on a size that is only known at run time", axis);
    }
  }
  return axes.empty() ? x : squeeze(sum(x, axes, true, {}), iota(0, added));
}

Value without_nan(Value x) { return is_floating(x.dtype()) ? where(is_nan(x), 0, x) : x; }

Value nansum(Value x, const std::optional<Ints>& dims, bool keep, std::optional<DType> dtype) {
  return sum(without_nan(x), dims, keep, dtype);
}

Value prod(Value x, std::optional<int64_t> dim, bool keep, std::optional<DType> dtype) {
  const Ints axes = reduced_axis(x, dim);
  return dtype == DType::kBool ? all(x, axes, keep) : reduce_prod(accumulated(x, dtype), axes, keep);
}

Value mean_over(Value x, const std::optional<Ints>& dims, bool keep, std::optional<DType> dtype) {
  x = cast(x, dtype.value_or(x.dtype()));
  require(inexact_dtype(x.dtype()) == x.dtype(), "a tensor of {} has no mean", x.dtype());
  return mean(x, reduced_axes(x, dims), keep);
}

Value nanmean(Value x, const std::optional<Ints>& dims, bool keep, std::optional<DType> dtype) {
  const Ints axes = reduced_axes(x, dims);
  const DType result = dtype.value_or(x.dtype());
  const Value total = reduce_sum(widen(cast(without_nan(x), result)), axes, keep);
  return cast(total / cast(count_nonzero(~is_nan(x), axes, keep), total.dtype()), result);
}

/// The variance or the standard deviation, and the mean.
template <bool kRoot>
Values spread_and_mean(Value x, const std::optional<Ints>& dims, const std::optional<Scalar>& correction, bool keep) {
  const Ints axes = reduced_axes(x, dims);
  const Value centre = mean(widen(x), axes, true);
  const Value squares = squared_abs(widen(x) - centre);
  const Scalar lost = correction.value_or(1);
  const Value count = Scalar(reduced_count(x, axes)).as(squares.dtype());
  const Value variance =
      lost.is(0) ? mean(squares, axes, keep) : reduce_sum(squares, axes, keep) / maximum(count - lost, 0);
  return {cast(kRoot ? op::Sqrt(variance) : variance, component_dtype(x.dtype())),
          cast(drop_axes(centre, axes, keep), x.dtype())};
}

template <bool kRoot, bool kWithMean>
Operand spread(Value x, const std::optional<Ints>& dims, const std::optional<Scalar>& correction, bool keep) {
  const Values both = spread_and_mean<kRoot>(x, dims, correction, keep);
  return kWithMean ? Operand(both) : Operand(both[0]);
}

template <bool kRoot, bool kWithMean>
void register_spread(Registry& r, const std::string& name) {
  r.add(name + ".correction", spread<kRoot, kWithMean>).complex();
  r.add(name + ".dim", [](Value x, const std::optional<Ints>& dims, bool unbiased, bool keep) {
     return spread<kRoot, kWithMean>(x, dims, unbiased ? 1 : 0, keep);
   }).complex();
  r.add(name, [](Value x, bool unbiased) {
     return spread<kRoot, kWithMean>(x, {}, unbiased ? 1 : 0, false);
   }).complex();
}

/// Unlike other reductions, these take an empty list to mean no axes. A uint8 tensor gives uint8.
template <auto kReduce>
Value logical_reduction(Value x, const std::optional<Ints>& dims, bool keep) {
  const Value result = kReduce(x, dims && dims->empty() ? Ints() : reduced_axes(x, dims), keep);
  return x.dtype() == DType::kUInt8 ? cast(result, DType::kUInt8) : result;
}

template <auto kReduce>
void register_logical(Registry& r, const std::string& name) {
  r.add(name + ".dims", logical_reduction<kReduce>).complex();
  r.add(name + ".dim", [](Value x, int64_t dim, bool keep) {
     return logical_reduction<kReduce>(x, Ints{dim}, keep);
   }).complex();
  r.add(name + " _is_" + name + "_true", [](Value x) { return logical_reduction<kReduce>(x, {}, false); }).complex();
}

/// No elements have no greatest or least, but they have a sum.
bool always_reduces_some(Value x, const Ints& axes) {
  const Dim count = reduced_count(x, axes);
  return count.is_static() && count != 0;
}

}  // namespace

Ints reduced_axes(Value x, const std::optional<Ints>& dims) {
  if (!dims || dims->empty()) return all_axes(x);
  Ints axes = wrap_axes(*dims, x.rank());
  std::sort(axes.begin(), axes.end());
  require(std::adjacent_find(axes.begin(), axes.end()) == axes.end(), "an axis is reduced twice");
  return x.rank() == 0 ? Ints() : axes;
}

Ints reduced_axis(Value x, std::optional<int64_t> dim) { return reduced_axes(x, dim ? Ints{*dim} : Ints()); }

Dim reduced_count(Value x, const Ints& axes) {
  Dim count = 1;
  for (const int64_t axis : axes) count = count * x.size(axis);
  return count;
}

Value drop_axes(Value reduced, const Ints& axes, bool keep_axes) {
  return keep_axes ? reduced : squeeze(reduced, axes);
}

Value mean(Value x, const Ints& axes, bool keep_axes) {
  const Dim count = reduced_count(x, axes);
  if (known_lt(0, count) && !is_complex(x.dtype())) return reduce_mean(x, axes, keep_axes);
  // The mean of nothing is NaN, where ReduceMean's is undefined.
  return cast(reduce_sum(widen(x), axes, keep_axes) / count, x.dtype());
}

Value any(Value x, const Ints& axes, bool keep_axes) {
  return always_reduces_some(x, axes) ? reduce_max(is_nonzero(x), axes, keep_axes)
                                      : count_nonzero(x, axes, keep_axes) > 0;
}

Value all(Value x, const Ints& axes, bool keep_axes) {
  if (always_reduces_some(x, axes)) return reduce_min(is_nonzero(x), axes, keep_axes);
  return count_nonzero(~is_nonzero(x), axes, keep_axes) < 1;
}

Value count_nonzero(Value x, const Ints& axes, bool keep_axes) {
  return reduce_sum(cast(is_nonzero(x), DType::kInt64), axes, keep_axes);
}

Value logsumexp(Value x, const Ints& axes, bool keep_axes) {
  const Value wide = widen(x);
  const double max = float_format(wide.dtype()).max;
  const Value shift = clip(reduce_max(wide, axes, true), -max, max);  // An infinite one would give NaN.
  return cast(drop_axes(op::Log(reduce_sum(op::Exp(wide - shift), axes, true)) + shift, axes, keep_axes), x.dtype());
}

void register_reductions(Registry& r) {
  using Dims = const std::optional<Ints>&;
  using Type = std::optional<DType>;
  r.add("sum.dim_IntList", sum).complex();
  r.add("sum", [](Value x, Type dtype) { return sum(x, {}, false, dtype); }).complex();
  r.add("prims::sum", [](Value x, Dims dims, Type dtype) { return sum(x, dims, false, dtype.value_or(x.dtype())); });
  r.add("sum_to_size", sum_to_size).complex().view(Viewing::kPerhaps);
  r.add("nansum", nansum);
  r.add("prod.dim_int", prod).complex();
  r.add("prod", [](Value x, Type dtype) { return prod(x, {}, false, dtype); }).complex();
  r.add("mean.dim", mean_over).complex();
  r.add("mean", [](Value x, Type dtype) { return mean_over(x, {}, false, dtype); }).complex();
  r.add("nanmean", nanmean);
  r.add("logsumexp special_logsumexp", [](Value x, Dims dims, bool keep) {
     return logsumexp(x, reduced_axes(x, dims), keep);
   }).promote(Promote::kFloat);

  register_spread<false, false>(r, "var");
  register_spread<false, true>(r, "var_mean");
  register_spread<true, false>(r, "std");
  register_spread<true, true>(r, "std_mean");
  r.add("prims::var", [](Value x, Dims dims, const std::optional<Scalar>& correction, Type dtype) {
    return spread<false, false>(cast(x, dtype.value_or(x.dtype())), dims, correction, false);
  });

  register_logical<any>(r, "any");
  register_logical<all>(r, "all");
  r.add("count_nonzero.dim_IntList", [](Value x, Dims dims) {
     return count_nonzero(x, reduced_axes(x, dims));
   }).complex();
  r.add("count_nonzero", [](Value x, std::optional<int64_t> dim) {
     return count_nonzero(x, reduced_axis(x, dim));
   }).complex();
}

}  // namespace pt2onnx::lower::math
