#include "legalize/sequences/packed_list.h"

#include "graph/algebra.h"
#include "graph/control.h"
#include "graph/ops.h"

namespace pt2onnx::legalize {
namespace {

constexpr DType kCount = DType::kInt32;

Dim total(Value vector) { return to_dim(reduce_sum(cast(vector, kCount), {0}), {.min = 0}); }

Shape shape_at(const PackedList& list, Dim position, Shape shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!shape[axis].is_unknown()) continue;
    shape[axis] = to_dim(select(list.sizes, 0, position * std::ssize(shape) + axis), {.min = 0});
  }
  return shape;
}

}  // namespace

PackedList PackedList::empty(DType dtype) { return {zeros({0}, dtype), ints({}), zeros({0}, kCount)}; }

PackedList PackedList::of(Value item) {
  return {flatten(item), pt2onnx::sizes(item.shape()), cast(pt2onnx::sizes({item.numel()}), kCount)};
}

PackedList PackedList::of_rows(Value x) {
  const Shape row = without(x.shape(), 0);
  return {flatten(x), flatten(expand(pt2onnx::sizes(row), {x.size(0), std::ssize(row)})),
          full({x.size(0)}, product(row), kCount)};
}

PackedList PackedList::of_pieces(Value x, int64_t axis, Value lengths) {
  const Values none = empty(x.dtype()).vectors();
  const Values all = loop(lengths.size(0), {}, none, [&](Dim position, const Values& state) {
    const Dim begin = total(slice(lengths, 0, 0, position)), length = to_dim(select(lengths, 0, position), {.min = 0});
    const PackedList longer = join({{state[0], state[1], state[2]}, of(slice(x, axis, begin, begin + length))});
    return LoopStep{.carried = longer.vectors()};
  });
  return {all[0], all[1], all[2]};
}

PackedList PackedList::join(const std::vector<PackedList>& lists) {
  const auto chain = [&](Value PackedList::*vector) {
    Values parts;
    for (const PackedList& list : lists) parts.push_back(list.*vector);
    return concat(parts, 0);
  };
  return {chain(&PackedList::elements), chain(&PackedList::sizes), chain(&PackedList::counts)};
}

PackedList PackedList::part(Dim begin, Dim end, int64_t rank) const {
  const auto offset = [&](Dim position) { return position == 0 ? 0 : total(slice(counts, 0, 0, position)); };
  return {slice(elements, 0, offset(begin), offset(end)), slice(sizes, 0, begin * rank, end * rank),
          slice(counts, 0, begin, end)};
}

Value PackedList::item(Dim position, const Shape& item_shape) const {
  return reshape(part(position, position + 1, std::ssize(item_shape)).elements, shape_at(*this, position, item_shape));
}

Value PackedList::stacked(int64_t axis, const Shape& item_shape) const {
  return move_axis(reshape(elements, with_inserted(shape_at(*this, 0, item_shape), 0, length())), 0, axis);
}

Value PackedList::concatenated(int64_t axis, const Shape& item_shape) const {
  const Shape none = shape_at(*this, 0, with_size(item_shape, axis, 0));
  if (!item_shape[axis].is_unknown()) {
    return reshape(stacked(axis, item_shape), with_size(none, axis, item_shape[axis] * length()));
  }
  const Shape whole = with_size(none, axis, total(sizes_along(axis, std::ssize(item_shape))));
  if (product(subshape(none, 0, axis)) == 1) return reshape(elements, whole);
  const auto append = [&](Dim position, const Values& so_far) {
    return LoopStep{.carried = {concat({so_far[0], item(position, with_size(none, axis, Dim::unknown()))}, axis)}};
  };
  return assume_shape(loop(length(), {}, {zeros(none, elements.dtype())}, append).front(), whole);
}

Value PackedList::sizes_along(int64_t axis, int64_t rank) const { return slice(sizes, 0, axis, INT64_MAX, rank); }

}  // namespace pt2onnx::legalize
