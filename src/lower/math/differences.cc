// Finite differences and the trapezoidal rule.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/scan.h"

namespace pt2onnx::lower::math {
namespace {

Value without_first(Value x, int64_t axis) { return slice(x, axis, 1, INT64_MAX); }
Value without_last(Value x, int64_t axis) { return slice(x, axis, 0, -1); }

Value difference(Value x, int64_t axis) {
  const Value later = without_first(x, axis);
  return x.dtype() == DType::kBool ? op::Xor(later, without_last(x, axis)) : later - without_last(x, axis);
}

Value diff(Value x, int64_t order, int64_t dim, std::optional<Value> prepend, std::optional<Value> append) {
  require(order >= 0, "the order of a difference cannot be negative");
  if (order == 0) return x;
  Values parts = {x};
  if (prepend) parts.insert(parts.begin(), *prepend);
  if (append) parts.push_back(*append);
  if (parts.size() > 1) x = call("cat", {parts, dim}).value();
  for (int64_t i = 0; i < order && x.size(dim) != 0; ++i) x = difference(x, dim);
  return x;
}

/// The gaps along an axis, given as one number or by the coordinates of its points.
Value gaps_between(const Operand& spacing, int64_t rank, DType dtype, int64_t axis) {
  if (spacing.kind() == Operand::Kind::kScalar || spacing.value().rank() == 0) return convert(spacing, dtype);
  const Value points = cast(spacing.value(), dtype);
  if (points.rank() == 1) return difference(reshape(points, with_size(Shape(rank, 1), axis, points.size(0))), axis);
  return difference(unsqueeze(points, iota(0, rank - points.rank())), axis);
}

/// Integers stay in their own dtypes for as long as they do in PyTorch, where they may wrap.
template <bool kCumulative>
Value trapezoid(Value y, const Operand& spacing, int64_t dim) {
  const DType real = inexact_dtype(result_type({y, spacing}));
  const int64_t axis = wrap_axis(dim, y.rank());
  const bool is_even = spacing.kind() == Operand::Kind::kScalar;
  if (!is_integer(y.dtype())) y = cast(y, real);
  if (is_even && is_integer(y.dtype()) && !kCumulative) {
    const Value ends = reduce_sum(cast(slice(y, axis, 0, 1) + slice(y, axis, -1, INT64_MAX), real), {axis});
    return (cast(reduce_sum(cast(y, DType::kInt64), {axis}), real) - ends * 0.5) * convert(spacing, real);
  }
  const DType gap_dtype = !is_even && is_integer(spacing.value().dtype()) ? spacing.value().dtype() : real;
  const Value gaps = gaps_between(spacing, y.rank(), gap_dtype, axis);
  const Value areas = cast(call("mul.Tensor", {without_last(y, axis) + without_first(y, axis), gaps}).value(), real);
  return (kCumulative ? cumsum(areas, axis) : reduce_sum(areas, {axis})) * 0.5;
}

/// The slope at each point of the parabola through it and its neighbours, written with divided differences.
Value gradient_along(Value y, const Operand& spacing, int64_t axis, int64_t edge_order) {
  const Value gaps = gaps_between(spacing, y.rank(), y.dtype(), axis);
  const auto part = [&](Value x, Dim begin, Dim end) { return x.rank() == 0 ? x : slice(x, axis, begin, end); };
  const auto first = [&](Value x) { return part(x, 0, 1); };
  const auto last = [&](Value x) { return part(x, -1, INT64_MAX); };
  const Value before = part(gaps, 0, -1);
  const Value after = part(gaps, 1, INT64_MAX);
  const Value slopes = difference(y, axis) / gaps;
  const Value inner = (without_last(slopes, axis) * after + without_first(slopes, axis) * before) / (before + after);
  if (edge_order == 1) return concat({first(slopes), inner, last(slopes)}, axis);
  const Value bends = difference(slopes, axis) / (before + after);
  return concat({first(slopes) - first(bends) * first(gaps), inner, last(slopes) + last(bends) * last(gaps)}, axis);
}

Values gradient(Value y, const Operand& spacing, const Operand& dims, int64_t edge_order) {
  require(edge_order == 1 || edge_order == 2, "the edge order must be 1 or 2");
  Ints axes = all_axes(y);
  if (dims.kind() == Operand::Kind::kList) axes = unpacked<Ints>(dims);
  if (dims.kind() == Operand::Kind::kScalar) axes = {unpacked<int64_t>(dims)};
  const Operands spacings = spacing.kind() == Operand::Kind::kList
                                ? spacing.items()
                                : Operands(axes.size(), spacing.is_none() ? Operand(1) : spacing);
  require(spacings.size() == axes.size(), "gradient needs one spacing for each axis");
  Values result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const DType dtype = inexact_dtype(result_type({y, spacings[i]}));
    const Value slopes = gradient_along(widen(cast(y, dtype)), spacings[i], wrap_axis(axes[i], y.rank()), edge_order);
    result.push_back(cast(assume_shape(slopes, y.shape()), dtype));
  }
  return result;
}

}  // namespace

void register_differences(Registry& r) {
  r.add("diff", diff).complex();
  r.add("trapezoid.x trapezoid.dx trapz.x trapz.dx", trapezoid<false>).complex();
  r.add("cumulative_trapezoid.x cumulative_trapezoid.dx", trapezoid<true>).complex();
  r.add(
      "gradient.scalarint gradient.scalararray gradient.scalarrayint gradient.scalarrayarray gradient.tensorarrayint "
      "gradient.tensorarray",
      gradient);
  r.add("gradient.array", [](Value y, const Operand& dims, int64_t order) { return gradient(y, 1, dims, order); });
}

}  // namespace pt2onnx::lower::math
