// Reductions over consecutive runs of an axis.

#include "lower/lowering.h"
#include "lower/shape/scatters.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

/// Appends axes of size 1, so that `x` lines up with the leading axes of `data`.
Value aligned_with(Value data, Value x) { return unsqueeze(x, iota(x.rank(), data.rank())); }

Value segment_reduce(Value data, std::string_view reduce, Value lengths, Value indices, Value offsets, int64_t axis,
                     Ignored /*unsafe*/, const std::optional<Scalar>& initial) {
  require(!indices && (lengths || offsets), "segment_reduce needs lengths or offsets");
  axis = wrap_axis(axis, data.rank());
  const Value given = cast(offsets ? offsets : lengths, DType::kInt64);
  require(given.rank() == axis + 1, "the segments of {} do not lie along axis {}", given.type(), axis);
  const Value bounds = offsets ? given : pad_axis(op::CumSum(given, to_value(axis)), axis, 1, 0);

  // The first and the last slot take the elements that lie outside every segment.
  const Value positions = expand(arange(data.size(axis)), subshape(data.shape(), 0, axis + 1));
  const Value slots = call("searchsorted.Tensor", {bounds, positions, /*out_int32=*/false, /*right=*/true}).value();
  const Combine combine = reduce == "mean" ? Combine::kSum : combine_named(reduce);
  const Value start = full(with_size(data.shape(), axis, bounds.size(axis) + 1),
                           initial.value_or(identity_of(combine, data.dtype())), data.dtype());
  const Value filled = scatter(start, axis, expand(aligned_with(data, slots), data.shape()), data, combine);
  const Value reduced = slice(filled, axis, 1, -1);
  if (reduce != "mean") return reduced;

  // An empty segment's mean is the initial value, or else 0 / 0.
  const Value counts = slice(bounds, axis, 1, INT64_MAX) - slice(bounds, axis, 0, -1);
  return reduced / aligned_with(data, cast(initial ? maximum(counts, 1) : counts, data.dtype()));
}

}  // namespace

void register_segments(Registry& r) { r.add("segment_reduce", segment_reduce); }

}  // namespace pt2onnx::lower
