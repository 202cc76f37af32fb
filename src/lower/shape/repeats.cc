// Operators that use each element several times.

#include "lower/lowering.h"
#include "lower/shape/gathers.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/scatters.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

/// Repeats each slice along an axis, next to itself.
Value repeat_each(Value x, int64_t axis, Dim count) {
  if (count == 1) return x;
  axis = wrap_axis(axis, x.rank());
  return merge_axes(expand(unsqueeze(x, {axis + 1}), with_inserted(x.shape(), axis + 1, count)), axis, axis + 2);
}

Value repeat_whole(Value x, const Shape& counts) {
  require(std::ssize(counts) >= x.rank(), "{} repeats are too few for {}", counts.size(), x.type());
  const Value aligned = with_rank(x, std::ssize(counts));
  Shape shape = aligned.shape();
  bool only_broadcasts = true;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    only_broadcasts = only_broadcasts && (counts[axis] == 1 || shape[axis] == 1);
    shape[axis] = shape[axis] * counts[axis];
  }
  if (product(shape) == 0) return zeros(shape, x.dtype());
  return only_broadcasts ? expand(x, shape) : op::Tile(aligned, sizes(counts));
}

Value tile(Value x, const Shape& counts) {
  return repeat_whole(x, join(Shape(std::max<int64_t>(x.rank() - std::ssize(counts), 0), 1), counts));
}

/// Each position of `counts`, as often as it says.
Value repeated_positions(Value counts, std::optional<Dim> output_size) {
  require(counts.rank() == 1, "the repeats must be a vector, not {}", counts.type());
  const Value lengths = cast(counts, DType::kInt64);
  const Dim total = output_size ? *output_size : to_dim(reduce_sum(lengths, {0}), {.min = 0});
  // Marks where each run starts, and counts the marks. Empty runs are left out, so that no two marks coincide.
  const Value runs = true_positions(lengths);
  const Value starts = op::Gather(op::CumSum(lengths, to_value(0)) - lengths, runs);
  const Value marks = put_along(zeros({total}, DType::kInt64), 0, starts, to_value(1));
  return cast(op::Gather(runs, op::CumSum(marks, to_value(0)) - 1), counts.dtype());
}

Value interleave_evenly(Value x, Dim count, std::optional<int64_t> axis, Ignored /*output_size*/) {
  return repeat_each(axis ? at_least_1d(x) : flatten(x), axis.value_or(0), count);
}

Value interleave(Value x, Value counts, std::optional<int64_t> axis, std::optional<Dim> output_size) {
  if (counts.numel() == 1) return interleave_evenly(x, to_dim(counts, {.min = 0}), axis, {});
  x = axis ? at_least_1d(x) : flatten(x);
  const Value positions = repeated_positions(expand(counts, {x.size(axis.value_or(0))}), output_size);
  return op::Gather(x, positions, {.axis = axis.value_or(0)});
}

Value combinations(Value x, int64_t length, bool with_replacement) {
  require(x.rank() == 1 && length >= 0, "combinations takes a vector and a length that is not negative");
  if (length == 0) return zeros({0}, x.dtype());
  const Dim size = x.size(0);
  const Dim choices = with_replacement ? size + (length - 1) : size;
  Value ascending = ones({size}, DType::kBool);
  Dim count = choices;
  for (int64_t taken = 1; taken < length; ++taken) {
    const Value last = arange_along(size, 0, 2);
    ascending = unsqueeze(ascending, {-1}) & (with_replacement ? last <= arange(size) : last < arange(size));
    count = floor_div(count * max(choices - taken, 0), taken + 1);
  }
  if (count == 0) return zeros({0, length}, x.dtype());
  return assume_shape(op::Gather(x, swap_axes(op::NonZero(ascending), 0, 1)), {count, length});
}

}  // namespace

void register_repeats(Registry& r) {
  r.add("repeat", repeat_whole).complex().layout(ResultLayout::kContiguous);
  r.add("tile", tile).complex();
  r.add("repeat_interleave.Tensor", repeated_positions);
  r.add("repeat_interleave.self_int", interleave_evenly).complex();
  r.add("repeat_interleave.self_Tensor", interleave).complex();
  r.add("combinations", combinations).complex();
}

}  // namespace pt2onnx::lower
