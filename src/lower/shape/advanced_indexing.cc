// `x[a, :, b]` with tensors and masks as indices, read and written.

#include <algorithm>

#include "lower/lowering.h"
#include "lower/shape/gathers.h"
#include "lower/shape/permutations.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/scatters.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

bool is_mask(Value index) { return index.dtype() == DType::kBool || index.dtype() == DType::kUInt8; }

/// The axis at which an index list's only tensor applies, if that is a mask.
std::optional<int64_t> lone_mask_axis(const Values& indices) {
  const auto is_given = [](Value index) { return static_cast<bool>(index); };
  const auto first = std::find_if(indices.begin(), indices.end(), is_given);
  if (std::count_if(indices.begin(), indices.end(), is_given) != 1 || !is_mask(*first)) return std::nullopt;
  return first - indices.begin();
}

/// The elements that an index list picks: an integer tensor for each of some axes.
class Selection {
 public:
  Selection(Value x, const Values& indices) {
    int64_t axis = 0;
    for (const Value index : indices) {
      if (!index) {
        ++axis;
        continue;
      }
      if (is_mask(index) && index.rank() == 0) refuse("a mask of rank 0 cannot be mixed with other indices");
      for (const Value coordinates : is_mask(index) ? true_coordinates(index) : Values{index}) {
        axes_.push_back(axis++);
        coordinates_.push_back(coordinates);
        shape_ = broadcast(shape_, coordinates.shape());
      }
    }
    require(axis <= x.rank(), "{} indices are too many for {}", axis, x.type());
    for (const int64_t indexed : axes_) extents_.push_back(x.size(indexed));
  }

  bool empty() const { return axes_.empty(); }
  const Ints& axes() const { return axes_; }
  int64_t count() const { return std::ssize(axes_); }
  /// What the indices broadcast to.
  const Shape& shape() const { return shape_; }
  bool is_adjacent() const { return axes_.back() - axes_.front() + 1 == count(); }
  /// Where the axes of the indices stand in the result: in place of adjacent axes, otherwise first.
  int64_t place() const { return is_adjacent() ? axes_.front() : 0; }
  /// Whether one flat position for each element is cheaper than a tuple of coordinates.
  bool prefers_flat() const {
    const auto is_constant = [](Value index) { return index.constant() != nullptr; };
    return count() == 1 || place() > 0 || std::all_of(coordinates_.begin(), coordinates_.end(), is_constant);
  }

  /// `x` with the indexed axes side by side at `place()`, and back.
  Value grouped(Value x) const { return move_axes(x, axes_, iota(place(), place() + count())); }
  Value ungrouped(Value x) const { return move_axes(x, iota(place(), place() + count()), axes_); }
  Value merged(Value grouped) const { return merge_axes(grouped, place(), place() + count()); }
  Shape result_shape(Value grouped) const {
    return join(join(subshape(grouped.shape(), 0, place()), shape_), subshape(grouped.shape(), place() + count()));
  }

  /// Positions on the merged axis.
  Value flat_positions() const {
    if (count() == 1) return coordinates_[0];
    // Counted from the end if the first coordinate is, as ONNX allows.
    Value positions = cast(coordinates_[0], DType::kInt64);
    for (int64_t i = 1; i < count(); ++i) {
      const Value index = cast(coordinates_[i], DType::kInt64);
      positions = positions * extents_[i] + where(index < 0, index + extents_[i], index);
    }
    return positions;
  }

  /// The coordinates along a last axis, for GatherND and ScatterND.
  Value tuples() const {
    Values columns;
    for (const Value index : coordinates_) columns.push_back(expand(cast(index, DType::kInt64), shape_));
    return stack(columns, -1);
  }

 private:
  Ints axes_;
  Values coordinates_;
  Shape extents_;
  Shape shape_;
};

Value read_indexed(Value x, const Values& indices) {
  if (const std::optional<int64_t> axis = lone_mask_axis(indices)) {
    const Value mask = indices[*axis];
    return op::Gather(merge_axes(x, *axis, *axis + mask.rank()), true_positions(mask), {.axis = *axis});
  }
  const Selection selection(x, indices);
  if (selection.empty()) return x;
  const Value grouped = selection.grouped(x);
  const Shape shape = selection.result_shape(grouped);
  if (product(shape) == 0) return zeros(shape, x.dtype());
  if (!selection.prefers_flat()) return op::GatherND(grouped, selection.tuples());
  return op::Gather(selection.merged(grouped), selection.flat_positions(), {.axis = selection.place()});
}

Value sum_or_replace(Value x, Value source, Combine combine) {
  if (combine == Combine::kReplace) return source;
  return x.dtype() == DType::kBool ? x | source : x + source;
}

Value write_masked(Value x, int64_t axis, Value mask, Value source, Combine combine) {
  const int64_t end = axis + mask.rank();
  require(end <= x.rank(), "the mask {} does not fit {}", mask.type(), x.type());
  const Value merged = merge_axes(x, axis, end);
  // Counted from the end, where the source's axes line up with those of the selected elements.
  const int64_t selected = axis - merged.rank();
  if (source.rank() >= -selected && source.size(selected) != 1) {
    return reshape_like(put_along(merged, axis, true_positions(mask), source, combine), x);
  }
  // Every selected element gets the same, so their positions are not needed.
  if (source.rank() >= -selected) source = unflatten(with_rank(source, merged.rank()), axis, Shape(mask.rank(), 1));
  const Value condition = unsqueeze(cast(mask, DType::kBool), iota(mask.rank(), x.rank() - axis));
  return assume_shape(where(condition, sum_or_replace(x, source, combine), x), x.shape());
}

Value write_indexed(Value x, const Values& indices, Value source, bool accumulate) {
  const Combine combine = accumulate ? Combine::kSum : Combine::kReplace;
  source = cast(source, x.dtype());
  if (const std::optional<int64_t> axis = lone_mask_axis(indices)) {
    return write_masked(x, *axis, indices[*axis], source, combine);
  }
  const Selection selection(x, indices);
  if (selection.empty()) return sum_or_replace(x, broadcast_into(source, x.shape()), combine);
  const Value grouped = selection.grouped(x);
  const Shape shape = selection.result_shape(grouped);
  if (product(shape) == 0) return x;
  source = broadcast_into(source, shape);
  if (!accumulate && !selection.prefers_flat()) {
    return selection.ungrouped(op::ScatterND(grouped, selection.tuples(), source));
  }
  const int64_t place = selection.place();
  const Value slices = merge_axes(source, place, place + std::ssize(selection.shape()));
  const Value written =
      put_along(selection.merged(grouped), place, flatten(selection.flat_positions()), slices, combine);
  return selection.ungrouped(reshape_like(written, grouped));
}

/// Indices that are masked out may lie anywhere.
Values clamped(Value x, Values indices) {
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis) {
    if (indices[axis]) indices[axis] = minimum(maximum(indices[axis], -x.size(axis)), x.size(axis) - 1);
  }
  return indices;
}

Value read_indexed_where(Value x, Value mask, const Values& indices, const Scalar& fill) {
  const Selection selection(x, indices);
  if (x.known_empty() && !selection.empty()) return full(selection.result_shape(selection.grouped(x)), fill, x.dtype());
  return where(mask, read_indexed(x, clamped(x, indices)), fill);
}

Value accumulate_indexed_where(Value x, Value mask, const Values& indices, Value source) {
  return x.known_empty() ? x : write_indexed(x, clamped(x, indices), where(mask, source, 0), true);
}

}  // namespace

void register_advanced_indexing(Registry& r) {
  r.add("index.Tensor index.Tensor_hacked_twin _unsafe_index.Tensor _unsafe_index.Tensor_hacked_twin", read_indexed)
      .complex();
  r.add("index_put index_put.hacked_twin _unsafe_index_put _unsafe_index_put.hacked_twin", write_indexed).complex();
  r.add("_index_put_impl", [](Value x, const Values& indices, Value source, bool accumulate, Ignored /*unsafe*/) {
     return write_indexed(x, indices, source, accumulate);
   }).complex();
  r.add("_unsafe_masked_index", read_indexed_where).complex();
  r.add("_unsafe_masked_index_put_accumulate", accumulate_indexed_where).complex();
}

}  // namespace pt2onnx::lower
