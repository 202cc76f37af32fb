// Operators that keep the order of the elements, and broadcasting.

#include "lower/shape/reshapes.h"

#include <algorithm>

#include "graph/checks/checks.h"
#include "lower/lowering.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {

Value with_rank(Value x, int64_t rank) {
  return x.rank() <= rank ? unsqueeze(x, iota(0, rank - x.rank())) : squeeze(x, iota(0, x.rank() - rank));
}

Value broadcast_into(Value x, const Shape& shape) {
  return expand(with_rank(x, std::min<int64_t>(x.rank(), std::ssize(shape))), shape);
}

Value merge_axes(Value x, int64_t begin, int64_t end) {
  const Shape& shape = x.shape();
  return reshape(x,
                 join(join(subshape(shape, 0, begin), {product(subshape(shape, begin, end))}), subshape(shape, end)));
}

Value unflatten(Value x, int64_t axis, const Shape& parts) {
  require(x.rank() > 0, "a tensor of rank 0 cannot be unflattened");
  axis = wrap_axis(axis, x.rank());
  // Resolved against this axis alone, since the others may be empty.
  Shape resolved = parts;
  const auto open = std::find(resolved.begin(), resolved.end(), Dim(-1));
  if (open != resolved.end()) *open = floor_div(x.size(axis), -product(parts));
  return reshape(x, join(join(subshape(x.shape(), 0, axis), resolved), subshape(x.shape(), axis + 1)));
}

Values meshgrid(const Values& vectors) {
  Shape grid;
  for (const Value vector : vectors) {
    require(vector.rank() <= 1, "a grid is made of vectors, not of {}", vector.type());
    grid.push_back(vector.numel());
  }
  Values results;
  for (int64_t axis = 0; axis < std::ssize(vectors); ++axis) {
    results.push_back(expand(unsqueeze(at_least_1d(vectors[axis]), iota(1, std::ssize(grid) - axis)), grid));
  }
  return results;
}

namespace {

Value flatten_axes(Value x, int64_t first, int64_t last) {
  first = wrap_axis(first, x.rank());
  last = wrap_axis(last, x.rank());
  require(first <= last, "flatten's start_dim {} comes after its end_dim {}", first, last);
  return merge_axes(x, first, last + 1);
}

/// The axes, out of `undecided`, that the capture's result lacks. `certain` ones are known to be dropped.
Ints axes_squeezed_in_capture(Value x, const Ints& certain, const Ints& undecided) {
  const ValueType* recorded = recorded_result();
  if (recorded == nullptr) return {};
  int64_t missing = x.rank() - std::ssize(certain) - std::ssize(recorded->shape);
  Ints dropped;
  size_t kept = 0;
  for (int64_t axis = 0; axis < x.rank() && missing > 0; ++axis) {
    if (std::count(certain.begin(), certain.end(), axis) != 0) continue;
    const auto here = std::find(undecided.begin(), undecided.end(), axis);
    const bool survives =
        undecided.end() - here > missing && kept < recorded->shape.size() && recorded->shape[kept] == x.size(axis);
    if (here == undecided.end() || survives) {
      ++kept;
    } else {
      dropped.push_back(axis);
      --missing;
    }
  }
  return dropped;
}

/// It keeps any other dynamic axis. The interpreter checks the sizes of those if the rank comes to matter.
Value squeeze_ones(Value x, Ints axes) {
  axes = wrap_axes(std::move(axes), x.rank());
  if (x.rank() == 0) return x;
  std::sort(axes.begin(), axes.end());
  Ints dropped;
  Ints undecided;
  for (const int64_t axis : axes) {
    if (!known_ne(x.size(axis), 1)) (x.size(axis) == 1 ? dropped : undecided).push_back(axis);
  }
  const Ints captured = axes_squeezed_in_capture(x, dropped, undecided);
  for (const int64_t axis : undecided) {
    if (std::count(captured.begin(), captured.end(), axis) != 0) {
      dropped.push_back(axis);
      check(Condition::equal(x.size(axis), 1));
    }
  }
  std::sort(dropped.begin(), dropped.end());
  return squeeze(x, dropped);
}

Value expand_keeping(Value x, Shape shape, Ignored /*implicit*/) {
  const int64_t added = std::ssize(shape) - x.rank();
  require(added >= 0, "{} cannot be expanded to the fewer axes of {}", x.type(), shape);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (shape[added + axis] == -1) shape[added + axis] = x.size(axis);
  }
  return expand(x, shape);
}

Values broadcast_tensors(Values tensors) {
  Shape shape;
  for (const Value tensor : tensors) shape = broadcast(shape, tensor.shape());
  for (Value& tensor : tensors) tensor = expand(tensor, shape);
  return tensors;
}

Value broadcast_in_dim(Value x, const Shape& shape, const Ints& axes) {
  Ints added = iota(0, std::ssize(shape));
  for (const int64_t axis : axes) std::erase(added, axis);
  return expand(unsqueeze(x, added), shape);
}

Values meshgrid_indexed(Values vectors, std::string_view indexing) {
  require(indexing == "ij" || indexing == "xy", "meshgrid's indexing is `ij` or `xy`, not `{}`", indexing);
  if (indexing == "ij" || vectors.size() < 2) return meshgrid(vectors);
  std::swap(vectors[0], vectors[1]);
  Values grids = meshgrid(vectors);
  std::swap(grids[0], grids[1]);
  return grids;
}

template <int64_t kRank>
Value at_least(Value x) {
  if (x.rank() >= kRank) return x;
  return kRank == 3 ? unsqueeze(with_rank(x, 2), {2}) : with_rank(x, kRank);
}

template <int64_t kRank>
Values each_at_least(Values tensors) {
  for (Value& tensor : tensors) tensor = at_least<kRank>(tensor);
  return tensors;
}

}  // namespace

void register_reshapes(Registry& r) {
  const auto reshaped = [](Value x, const Shape& shape) { return reshape(x, shape); };
  r.add("view _unsafe_view", reshaped).complex().view(Viewing::kRegrouped);
  r.add("reshape", reshaped).complex().view(Viewing::kReshaped);
  r.add("_reshape_copy prims::reshape", reshaped).complex();
  r.add("_reshape_alias", [](Value x, const Shape& shape, Ignored /*stride*/) { return reshape(x, shape); })
      .complex()
      .view(Viewing::kRegrouped);
  r.add("_reshape_from_tensor", [](Value x, Value shape) { return op::Reshape(x, cast(shape, DType::kInt64)); });
  r.add("view_as", reshape_like).complex().view(Viewing::kRegrouped);
  r.add("reshape_as", reshape_like).complex().view(Viewing::kReshaped);
  r.add("ravel", [](Value x) { return flatten(x); }).complex().view(Viewing::kRaveled);
  r.add("flatten.using_ints", flatten_axes).complex().view(Viewing::kReshaped);
  r.add("prims::collapse prims::collapse_view", flatten_axes).complex();
  r.add("unflatten.int", unflatten).complex().view(Viewing::kRegrouped);
  r.add("prims::split_dim", [](Value x, int64_t axis, Dim outer) { return unflatten(x, axis, {outer, -1}); }).complex();

  r.add("unsqueeze", [](Value x, int64_t axis) { return unsqueeze(x, {axis}); }).complex().view(Viewing::kRegrouped);
  constexpr std::string_view kRankIsFixed = "Where the rank matters, checks that no axis of dynamic size is 1.";
  r.add("squeeze", [](Value x) { return squeeze_ones(x, all_axes(x)); })
      .complex()
      .limit(kRankIsFixed)
      .view(Viewing::kRegrouped);
  r.add("squeeze.dim", [](Value x, int64_t axis) { return squeeze_ones(x, {axis}); })
      .complex()
      .limit(kRankIsFixed)
      .view(Viewing::kRegrouped);
  r.add("squeeze.dims", squeeze_ones).complex().limit(kRankIsFixed).view(Viewing::kRegrouped);
  r.add("prims::squeeze", [](Value x, const Ints& axes) { return squeeze(x, axes); }).complex();
  r.add("atleast_1d", at_least<1>).complex().view(Viewing::kRegrouped);
  r.add("atleast_2d", at_least<2>).complex().view(Viewing::kRegrouped);
  r.add("atleast_3d", at_least<3>).complex().view(Viewing::kRegrouped);
  r.add("atleast_1d.Sequence", each_at_least<1>).complex().view(Viewing::kRegrouped);
  r.add("atleast_2d.Sequence", each_at_least<2>).complex().view(Viewing::kRegrouped);
  r.add("atleast_3d.Sequence", each_at_least<3>).complex().view(Viewing::kRegrouped);

  r.add("expand", expand_keeping).complex().view(Viewing::kExpanded);
  r.add("broadcast_to", [](Value x, const Shape& shape) { return expand_keeping(x, shape, {}); })
      .complex()
      .view(Viewing::kExpanded);
  r.add("expand_as", [](Value x, Value like) { return expand(x, like.shape()); }).complex().view(Viewing::kExpanded);
  r.add("broadcast_tensors", broadcast_tensors).complex();
  r.add("prims::broadcast_in_dim", broadcast_in_dim).complex();
  r.add("meshgrid", meshgrid).complex();
  r.add("meshgrid.indexing", meshgrid_indexed).complex();
}

}  // namespace pt2onnx::lower
