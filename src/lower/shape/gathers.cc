// Operators that read at given positions, or find positions.

#include "lower/shape/gathers.h"

#include "lower/lowering.h"
#include "lower/shape/shape.h"
#include "lower/shape/slices.h"

namespace pt2onnx::lower {
namespace {

/// A row for each axis. Runtimes disagree about rank 0, which is searched as a vector.
Value nonzero_by_axis(Value x) { return op::NonZero(at_least_1d(is_complex(x.dtype()) ? cast(x, DType::kBool) : x)); }

}  // namespace

Value gather(Value x, int64_t axis, Value indices) {
  if (indices.known_empty()) return zeros(indices.shape(), x.dtype());  // The ranks may differ here.
  if (x.rank() <= 1 && indices.rank() <= 1) return op::Gather(at_least_1d(x), indices);
  return op::GatherElements(x, indices, {.axis = axis});
}

Value true_positions(Value mask) { return squeeze(nonzero_by_axis(flatten(mask)), {0}); }

Values true_coordinates(Value mask) {
  if (mask.rank() <= 1) return {true_positions(mask)};
  Values coordinates;
  for (int64_t axis = 0; axis < mask.rank(); ++axis) coordinates.push_back(select(nonzero_by_axis(mask), 0, axis));
  return coordinates;
}

namespace {

Value index_select(Value x, int64_t axis, Value indices) {
  require(indices.rank() <= 1, "index_select takes a vector of indices, not {}", indices.type());
  return x.rank() == 0 ? x : op::Gather(x, at_least_1d(indices), {.axis = axis});
}

Value take(Value x, Value indices) { return op::Gather(flatten(x), indices); }

Value take_along_dim(Value x, Value indices, std::optional<int64_t> axis) {
  if (!axis) return take(x, flatten(indices));
  require(x.rank() == indices.rank(), "take_along_dim needs equal ranks, not {} and {}", x.type(), indices.type());
  if (x.rank() == 0) return x;
  const Shape others = broadcast(with_size(x.shape(), *axis, 1), with_size(indices.shape(), *axis, 1));
  return gather(expand(x, with_size(others, *axis, x.size(*axis))), *axis,
                expand(indices, with_size(others, *axis, indices.size(*axis))));
}

Value masked_select(Value x, Value mask) {
  const Shape shape = broadcast(x.shape(), mask.shape());
  return take(expand(x, shape), true_positions(expand(mask, shape)));
}

Value nonzero(Value x) {
  const Value by_axis = nonzero_by_axis(x);
  return x.rank() == 0 ? zeros({by_axis.size(1), 0}, DType::kInt64) : swap_axes(by_axis, 0, 1);
}

Value nonzero_static(Value x, Dim count, int64_t fill) {
  if (x.rank() == 0 || x.known_empty()) return full({count, x.rank()}, fill, DType::kInt64);
  return narrow(concat({nonzero(x), full({count, x.rank()}, fill, DType::kInt64)}, 0), 0, 0, count);
}

Value one_hot(Value labels, Dim classes) {
  if (classes == -1) classes = to_dim(reduce_max(labels, all_axes(labels)), {.min = 0}) + 1;
  return cast(equal(unsqueeze(cast(labels, DType::kInt64), {-1}), arange(classes)), DType::kInt64);
}

}  // namespace

void register_gathers(Registry& r) {
  r.add("gather", [](Value x, int64_t axis, Value indices, Ignored /*sparse_grad*/) {
     return gather(x, axis, indices);
   }).complex();
  r.add("index_select", index_select).complex().layout(ResultLayout::kContiguous);
  r.add("take", take).complex();
  r.add("take_along_dim", take_along_dim).complex();
  r.add("masked_select", masked_select).complex();

  r.add("nonzero argwhere", nonzero).complex().layout(ResultLayout::kOwn);
  r.add("nonzero_numpy", true_coordinates).complex().layout(ResultLayout::kOwn);
  r.add("where", true_coordinates).complex();
  r.add("nonzero_static", nonzero_static).complex().layout(ResultLayout::kOwn);
  r.add("one_hot", one_hot);
}

}  // namespace pt2onnx::lower
