// Views of a part of a tensor, and their inverses, which write that part.

#include "lower/shape/slices.h"

#include "lower/lowering.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/scatters.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {

Dim wrap_position(Dim position, Dim size) {
  if (known_le(0, position)) return position;
  if (known_lt(position, 0)) return position + size;
  return position + size * clamp(-position, 0, 1);
}

Value narrow(Value x, int64_t axis, Dim start, Dim length) {
  if (length == x.size(axis)) return x;
  // Bounds that are numbers need no arithmetic on the size, even if they count from the end.
  const bool reaches_end = known_lt(start, 0) && start + length == 0;
  if (!reaches_end && !known_lt(start + length, 0)) start = wrap_position(start, x.size(axis));
  const Value part = slice(x, axis, start, reaches_end ? INT64_MAX : start + length);
  return assume_shape(part, with_size(x.shape(), axis, length));
}

Value sliding_windows(Value x, int64_t axis, Dim size, Dim step) {
  require(!known_le(step, 0), "unfold's step must be positive, not {}", step);
  require(!known_lt(x.size(axis), size), "a window of {} does not fit an axis of {}", size, x.size(axis));
  if (x.rank() == 0) return narrow(at_least_1d(x), 0, 0, size);
  axis = wrap_axis(axis, x.rank());
  const Dim count = floor_div(x.size(axis) - size, step) + 1;
  const Value windows = size == step ? unflatten(narrow(x, axis, 0, count * size), axis, {count, size})
                                     : op::Gather(x, arange_along(count, 0, 2) * step + arange(size), {.axis = axis});
  return move_axis(windows, axis + 1, -1);
}

namespace {

Value slice_tensor(Value x, int64_t axis, std::optional<Dim> start, std::optional<Dim> end, Dim step) {
  require(x.rank() > 0, "a tensor of rank 0 cannot be sliced");
  require(!known_le(step, 0), "a slice's step must be positive, not {}", step);
  return slice(x, axis, start.value_or(0), end.value_or(INT64_MAX), step);
}

/// Whether a slice with these bounds never ends before it starts, whatever the size of the axis.
bool is_ordered(Dim start, Dim end) {
  return start == 0 || end == INT64_MAX || (known_le(start, end) && (known_le(0, start) || known_lt(end, 0)));
}

/// `x[:start]`, `part`, then `x[end:]`.
Value splice(Value x, int64_t axis, Dim start, Dim end, Value part) {
  Values pieces;
  if (start != 0) pieces.push_back(slice(x, axis, 0, start));
  pieces.push_back(part);
  if (end != INT64_MAX && !known_le(x.size(axis), end)) pieces.push_back(slice(x, axis, end, INT64_MAX));
  return assume_shape(concat(pieces, axis), x.shape());
}

Value slice_scatter(Value x, Value source, int64_t axis, std::optional<Dim> from, std::optional<Dim> to, Dim step) {
  const Value old = slice_tensor(x, axis, from, to, step);
  if (old.known_empty()) return x;
  const Dim start = from.value_or(0);
  const Dim end = to.value_or(INT64_MAX);
  source = cast(source, x.dtype());
  if (step != 1) return put_along(x, axis, slice(arange(x.size(axis)), 0, start, end, step), source);
  if (is_ordered(start, end)) return splice(x, axis, start, end, source);
  const Dim first = clamp(wrap_position(start, x.size(axis)), 0, x.size(axis));
  return splice(x, axis, first, first + old.size(axis), source);
}

Value select_scatter(Value x, Value source, int64_t axis, Dim position) {
  require(x.rank() > 0, "a tensor of rank 0 cannot be indexed");
  const Value part = unsqueeze(cast(source, x.dtype()), {axis});
  if (!position.is_static()) return put_along(x, axis, sizes({position}), part);
  return splice(x, axis, position, position == -1 ? INT64_MAX : position + 1, part);
}

/// Where each element of a strided view lies in its storage.
Value storage_positions(const Shape& shape, const Shape& strides, std::optional<Dim> offset) {
  require(shape.size() == strides.size(), "the sizes {} do not match the strides {}", shape, strides);
  Value positions = to_value(offset.value_or(0));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    positions = positions + arange_along(shape[axis], axis, std::ssize(shape)) * strides[axis];
  }
  return positions;
}

bool is_contiguous(const Shape& shape, const Shape& strides) {
  if (shape.size() != strides.size()) return false;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1 && strides[axis] != product(subshape(shape, axis + 1))) return false;
  }
  return true;
}

// In both, `x` is the whole storage in row-major order.

Value as_strided(Value x, const Shape& shape, const Shape& strides, std::optional<Dim> offset) {
  const Dim count = product(shape);
  if (count == 0) return zeros(shape, x.dtype());
  Dim last = offset.value_or(0);
  for (size_t axis = 0; axis < shape.size() && axis < strides.size(); ++axis) {
    last = last + (shape[axis] - 1) * strides[axis];
  }
  if (known_le(x.numel(), last)) refuse("as_strided reaches element {} of a tensor that has {}", last, x.numel());
  if (is_contiguous(shape, strides)) return reshape(narrow(flatten(x), 0, offset.value_or(0), count), shape);
  return op::Gather(flatten(x), storage_positions(shape, strides, offset));
}

Value as_strided_scatter(Value x, Value source, const Shape& shape, const Shape& strides, std::optional<Dim> offset) {
  const Value positions = flatten(storage_positions(shape, strides, offset));
  return reshape_like(put_along(flatten(x), 0, positions, flatten(broadcast_into(source, shape))), x);
}

}  // namespace

void register_slices(Registry& r) {
  r.add("slice.Tensor", slice_tensor).complex().view(Viewing::kSlice);
  r.add("select.int", [](Value x, int64_t axis, Dim position) { return select(x, axis, position); })
      .complex()
      .view(Viewing::kSelect);
  r.add("narrow", narrow).complex().view(Viewing::kNarrowed);
  r.add("narrow_copy", narrow).complex();
  r.add("narrow.Tensor",
        [](Value x, int64_t axis, Value start, Dim length) { return narrow(x, axis, to_dim(start), length); })
      .complex()
      .view(Viewing::kNarrowed);
  r.add("unfold", sliding_windows).complex().view(Viewing::kUnfold);
  r.add("as_strided", as_strided).complex().view(Viewing::kAsStrided);
  r.add("prims::as_strided", as_strided).complex();

  r.add("slice_scatter", slice_scatter).complex();
  r.add("select_scatter", select_scatter).complex();
  r.add("as_strided_scatter prims::as_strided_scatter", as_strided_scatter).complex();
}

}  // namespace pt2onnx::lower
