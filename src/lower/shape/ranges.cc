// Evenly spaced numbers.

#include <cmath>

#include "lower/lowering.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

using MaybeDType = std::optional<DType>;

bool is_integral(const Scalar& number) { return number.kind() <= Scalar::Kind::kInt; }

/// Whether a number is an integer, or a float that holds one.
bool is_whole(const Scalar& number) {
  constexpr double kLargestExact = 0x1p53;
  if (is_integral(number) || !number.is_known()) return is_integral(number);
  return std::abs(number.to_double()) <= kLargestExact && std::trunc(number.to_double()) == number.to_double();
}

Value integer_range(Dim start, Dim end, Dim step) {
  require(step != 0, "the step of a range cannot be 0");
  const Value numbers = op::Range(to_value(start), to_value(end), to_value(step));
  if (!step.is_static()) return numbers;
  // PyTorch raises if the end lies on the wrong side of the start, so the count is never clamped.
  const Dim count = step.value() > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step);
  require(!known_lt(count, 0), "a range from {} never reaches {} in steps of {}", start, end, step);
  return assume_shape(numbers, {count});
}

/// `(end - start) / step`, which PyTorch computes in float64 whatever the dtype.
Value steps_between(const Scalar& start, const Scalar& end, const Scalar& step) {
  return (end.as(DType::kFloat64) - start) / step;
}

Dim to_count(Value whole) { return to_dim(cast(whole, DType::kInt64), {.min = 0}); }

/// ONNX's Range adds the step up, and so would gather rounding errors.
Value progression(const Scalar& start, const Scalar& step, Dim count, DType dtype) {
  const DType exact = is_floating(dtype) ? DType::kFloat64 : DType::kInt64;
  return cast(cast(arange(count), exact) * step + start, dtype);
}

Value arange_by(const Scalar& start, const Scalar& end, const Scalar& step, MaybeDType dtype) {
  require(!step.is(0), "the step of a range cannot be 0");
  const bool integral = is_integral(start) && is_integral(end) && is_integral(step);
  const DType type = dtype.value_or(integral ? DType::kInt64 : DType::kFloat32);
  if (is_whole(start) && is_whole(end) && is_whole(step)) {
    return cast(integer_range(start.to_dim(), end.to_dim(), step.to_dim()), type);
  }
  return progression(start, step, to_count(op::Ceil(steps_between(start, end, step))), type);
}

/// The deprecated `torch.range`, which includes its end.
Value closed_range(const Scalar& start, const Scalar& end, const Scalar& step, MaybeDType dtype) {
  require(!step.is(0), "the step of a range cannot be 0");
  const Dim count = to_count(op::Floor(steps_between(start, end, step))) + 1;
  return progression(start, step, count, dtype.value_or(DType::kFloat32));
}

/// As in PyTorch, each half is measured from its own end, so that both ends are exact.
Value evenly_spaced(Value start, Value end, Dim count) {
  const Value step = (end - start) / max(count - 1, 1);
  const Value positions = arange(count);
  return where(positions < max(floor_div(count, 2), 1), start + step * cast(positions, start.dtype()),
               end - step * cast(count - 1 - positions, start.dtype()));
}

DType spaced_dtype(const Scalar& start, const Scalar& end, MaybeDType dtype) {
  return dtype.value_or(promote_types(DType::kFloat32, promote_types(start.default_dtype(), end.default_dtype())));
}

/// `count` numbers between two that are first rounded to `rounded`, computed in `wide`.
Value spaced_between(const Scalar& start, const Scalar& end, Dim count, DType rounded, DType wide) {
  require(!known_lt(count, 0), "the number of steps cannot be {}", count);
  return evenly_spaced(cast(start.as(rounded), wide), cast(end.as(rounded), wide), count);
}

Value linspace(const Operand& from, const Operand& to, Dim count, MaybeDType dtype) {
  const DType type = spaced_dtype(from.scalar(), to.scalar(), dtype);
  const DType wide = is_floating(type) || is_complex(type) ? computation_dtype(type) : DType::kFloat64;
  return cast(spaced_between(from.scalar(), to.scalar(), count, type, wide), type);
}

Value logspace(const Operand& from, const Operand& to, Dim count, const Scalar& base, MaybeDType dtype) {
  const DType type = spaced_dtype(from.scalar(), to.scalar(), dtype);
  const DType wide = is_complex(type) ? type : DType::kFloat64;
  const Value exponents = spaced_between(from.scalar(), to.scalar(), count, count == 1 ? wide : type, wide);
  return cast(call("pow.Scalar", {base, exponents}).value(), type);
}

}  // namespace

void register_ranges(Registry& r) {
  r.add("arange", [](const Scalar& end, MaybeDType dtype) { return arange_by(0, end, 1, dtype); });
  r.add("arange.start",
        [](const Scalar& start, const Scalar& end, MaybeDType dtype) { return arange_by(start, end, 1, dtype); });
  r.add("arange.start_step", arange_by);
  r.add("_dim_arange", [](Value like, int64_t axis) { return arange(like.size(axis)); }).complex();
  r.add("prims::iota",
        [](Dim count, Dim start, Dim step, DType dtype) { return cast(arange(count) * step + start, dtype); });
  r.add("range",
        [](const Scalar& start, const Scalar& end, MaybeDType dtype) { return closed_range(start, end, 1, dtype); });
  r.add("range.step", closed_range);

  r.add("linspace linspace.Scalar_Tensor linspace.Tensor_Scalar linspace.Tensor_Tensor", linspace).complex();
  r.add("logspace logspace.Scalar_Tensor logspace.Tensor_Scalar logspace.Tensor_Tensor", logspace).complex();
}

}  // namespace pt2onnx::lower
