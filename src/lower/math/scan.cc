// Cumulative operators.

#include "lower/math/scan.h"

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

Values sliced(const Values& parts, int64_t axis, Dim begin, Dim end) {
  Values result;
  for (const Value part : parts) result.push_back(slice(part, axis, begin, end));
  return result;
}

template <Value (*kScan)(Value, int64_t)>
Value accumulate(Value x, int64_t dim, std::optional<DType> dtype) {
  const DType result = dtype.value_or(inexact_dtype(x.dtype()) == x.dtype() ? x.dtype() : DType::kInt64);
  require(result != DType::kBool, "a cumulative sum or product cannot be bool");
  return cast(reshape_like(kScan(at_least_1d(widen(cast(x, result))), dim), x), result);
}

Value logcumsumexp(Value x, int64_t dim) {
  return cast(reshape_like(prefix_scan(at_least_1d(widen(x)), dim, log_add_exp), x), x.dtype());
}

/// Of equal elements the last one wins, and a NaN wins over any number.
template <bool kLargest>
Values running_extreme(Value x, int64_t dim) {
  const Value line = at_least_1d(x.dtype() == DType::kBool ? cast(x, DType::kInt32) : x);
  const int64_t axis = wrap_axis(dim, line.rank());
  const Value positions = expand(arange_along(line.size(axis), axis, line.rank()), line.shape());
  const Values best = prefix_scan({line, positions}, axis, [](const Values& earlier, const Values& later) {
    Value wins = kLargest ? later[0] >= earlier[0] : later[0] <= earlier[0];
    if (is_floating(later[0].dtype())) wins = wins | is_nan(later[0]);
    return Values{where(wins, later[0], earlier[0]), where(wins, later[1], earlier[1])};
  });
  return {cast(reshape_like(best[0], x), x.dtype()), reshape_like(best[1], x)};
}

}  // namespace

Values for_doubling_strides(Dim limit, const Values& initial, FunctionRef<Values(Dim stride, const Values&)> step) {
  Values state = initial;
  if (limit.is_static()) {
    for (int64_t stride = 1; stride < limit.value(); stride *= 2) state = step(stride, state);
    return state;
  }
  state.push_back(to_value(1));
  state = loop(std::nullopt, to_value(limit) > 1, state, [&](Dim /*iteration*/, const Values& carried) {
    const Value stride = carried.back();
    Values next = step(to_dim(stride, {.min = 1}), Values(carried.begin(), carried.end() - 1));
    next.push_back(stride * 2);
    return LoopStep{.carried = next, .keep_going = stride * 2 < limit};
  });
  state.pop_back();
  return state;
}

Values prefix_scan(const Values& parts, int64_t axis,
                   FunctionRef<Values(const Values& earlier, const Values& later)> combine) {
  const Shape shape = parts.front().shape();
  const Dim length = parts.front().size(axis);
  return for_doubling_strides(length, parts, [&](Dim stride, const Values& state) {
    Values next = combine(sliced(state, axis, 0, max(length - stride, 0)), sliced(state, axis, stride, length));
    const Values finished = sliced(state, axis, 0, stride);
    for (size_t i = 0; i < next.size(); ++i) next[i] = assume_shape(concat({finished[i], next[i]}, axis), shape);
    return next;
  });
}

Value prefix_scan(Value x, int64_t axis, Value (*combine)(Value earlier, Value later)) {
  return prefix_scan(Values{x}, axis, [&](const Values& a, const Values& b) { return Values{combine(a[0], b[0])}; })[0];
}

Value cumsum(Value x, int64_t axis) { return op::CumSum(x, to_value(wrap_axis(axis, x.rank()))); }

Value cumprod(Value x, int64_t axis) { return prefix_scan(x, axis, op::Mul); }

void register_scans(Registry& r) {
  r.add("cumsum", accumulate<cumsum>).complex();
  r.add("cumprod", accumulate<cumprod>).complex();
  r.add("logcumsumexp _logcumsumexp", logcumsumexp);
  r.add("cummax", running_extreme<true>);
  r.add("cummin", running_extreme<false>);
}

}  // namespace pt2onnx::lower::math
