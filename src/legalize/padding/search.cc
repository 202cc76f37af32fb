#include "graph/algebra.h"
#include "graph/ops.h"
#include "legalize/padding/padding.h"

namespace pt2onnx::legalize {

Found find_true(Value flags) {
  const Dim room = flags.size(0);
  // It begins with a zero, so that it has a last element.
  const Value seen = op::CumSum(pad_axis(cast(flags, DType::kInt64), 0, 1, 0), to_value(0));
  // The false ones all go to a spare place.
  const Value places = where(flags, assume_shape(slice(seen, 0, 0, -1), {room}), room);
  const Value found = op::ScatterElements(zeros({room + 1}, DType::kInt64), places, arange(room));
  return {assume_shape(slice(found, 0, 0, -1), {room}), to_dim(select(seen, 0, -1), {0, room.range().max})};
}

Value unravel(Value places, const Shape& shape) {
  Values rows(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Value outer = places / max(shape[axis], 1);
    rows[axis] = places - outer * shape[axis];
    places = outer;
  }
  rows[0] = places;
  return stack(rows, 0);
}

}  // namespace pt2onnx::legalize
