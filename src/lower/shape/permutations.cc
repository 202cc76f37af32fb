// Operators that reorder axes, or the elements along them.

#include "lower/shape/permutations.h"

#include <algorithm>

#include "lower/lowering.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {

Value move_axes(Value x, const Ints& from, const Ints& to) {
  require(from.size() == to.size(), "{} axes cannot move to {} places", from.size(), to.size());
  if (x.rank() == 0) return x;
  constexpr int64_t kFree = -1;
  Ints order(x.rank(), kFree);
  Ints staying = all_axes(x);
  for (size_t i = 0; i < from.size(); ++i) {
    const int64_t source = wrap_axis(from[i], x.rank());
    int64_t& place = order[wrap_axis(to[i], x.rank())];
    require(std::erase(staying, source) == 1 && place == kFree, "an axis is named twice");
    place = source;
  }
  auto next = staying.begin();
  for (int64_t& place : order) {
    if (place == kFree) place = *next++;
  }
  return transpose(x, order);
}

namespace {

Value swap_two(Value x, int64_t a, int64_t b) { return x.rank() == 0 ? x : swap_axes(x, a, b); }

Value reverse_axes(Value x) {
  Ints order = all_axes(x);
  std::reverse(order.begin(), order.end());
  return transpose(x, order);
}

Value transpose_matrices(Value x) { return swap_two(x, -2, -1); }

Value adjoint(Value x) { return transpose_matrices(is_complex(x.dtype()) ? call("conj_physical", {x}).value() : x); }

Value flip_axes(Value x, const Ints& axes) { return x.rank() == 0 ? x : flip(x, axes); }

Value roll_axis(Value x, int64_t axis, Dim shift) {
  const Dim cut = mod(-shift, max(x.size(axis), 1));
  if (cut == 0) return x;
  return assume_shape(concat({slice(x, axis, cut, INT64_MAX), slice(x, axis, 0, cut)}, axis), x.shape());
}

Value roll(Value x, const Shape& shifts, const Ints& axes) {
  require(shifts.size() == std::max<size_t>(axes.size(), 1), "roll has {} shifts for {} axes", shifts.size(),
          axes.size());
  if (x.rank() == 0 || x.known_empty()) return x;
  if (axes.empty()) return reshape_like(roll_axis(flatten(x), 0, shifts[0]), x);
  for (size_t i = 0; i < axes.size(); ++i) x = roll_axis(x, axes[i], shifts[i]);
  return x;
}

Value rot90(Value x, int64_t turns, const Ints& axes) {
  require(axes.size() == 2, "rot90 turns a plane of 2 axes, not {}", axes.size());
  turns = mod(turns, 4).value();
  if (turns == 0) return x;
  if (turns == 2) return flip(x, axes);
  return swap_axes(flip(x, {turns == 1 ? axes[1] : axes[0]}), axes[0], axes[1]);
}

/// Views an image's three axes as five, reorders those, and merges them into three again.
Value rearrange_image(Value x, const Shape& parts, Ints order, const Shape& merged) {
  // The batch axes merge too, since several runtimes stop at rank 6.
  const Shape batch = subshape(x.shape(), 0, -3);
  for (int64_t& axis : order) ++axis;
  order.insert(order.begin(), 0);
  return reshape(transpose(reshape(x, join({product(batch)}, parts)), order), join(batch, merged));
}

Value pixel_shuffle(Value x, int64_t factor) {
  require(x.rank() >= 3 && factor > 0, "pixel_shuffle needs an image and a positive factor");
  if (x.rank() == 4 && is_floating(x.dtype())) return op::DepthToSpace(x, {.blocksize = factor, .mode = "CRD"});
  const Dim channels = floor_div(x.size(-3), Dim(factor) * factor);
  return rearrange_image(x, {channels, factor, factor, x.size(-2), x.size(-1)}, {0, 3, 1, 4, 2},
                         {channels, x.size(-2) * factor, x.size(-1) * factor});
}

Value pixel_unshuffle(Value x, int64_t factor) {
  require(x.rank() >= 3 && factor > 0, "pixel_unshuffle needs an image and a positive factor");
  const Dim height = floor_div(x.size(-2), factor);
  const Dim width = floor_div(x.size(-1), factor);
  return rearrange_image(x, {x.size(-3), height, factor, width, factor}, {0, 2, 4, 1, 3},
                         {x.size(-3) * factor * factor, height, width});
}

Value channel_shuffle(Value x, Dim groups) { return reshape_like(swap_axes(unflatten(x, 1, {groups, -1}), 1, 2), x); }

}  // namespace

void register_permutations(Registry& r) {
  const auto reordered = [](Value x, const Ints& order) { return transpose(x, order); };
  r.add("permute", reordered).complex().view(Viewing::kPermuted);
  r.add("prims::transpose", reordered).complex();
  r.add("transpose.int swapaxes swapdims", swap_two).complex().view(Viewing::kPermuted);
  r.add("t numpy_T numpy_T.a", reverse_axes).complex().view(Viewing::kPermuted);
  r.add("mT mT.a", transpose_matrices).complex().view(Viewing::kPermuted);
  r.add("adjoint mH mH.a matrix_H matrix_H.a", adjoint).complex().view(Viewing::kAdjoint);
  r.add("movedim.intlist moveaxis.intlist", move_axes).complex().view(Viewing::kPermuted);
  r.add("movedim.int moveaxis.int", [](Value x, int64_t from, int64_t to) { return move_axes(x, {from}, {to}); })
      .complex()
      .view(Viewing::kPermuted);

  r.add("flip prims::rev", flip_axes).complex();
  r.add("flipud", [](Value x) { return flip(x, {0}); }).complex();
  r.add("fliplr", [](Value x) { return flip(x, {1}); }).complex();
  r.add("roll", roll).complex();
  r.add("rot90", rot90).complex().layout(ResultLayout::kOwn);

  r.add("pixel_shuffle", pixel_shuffle).complex();
  r.add("pixel_unshuffle", pixel_unshuffle).complex();
  r.add("channel_shuffle native_channel_shuffle", channel_shuffle).complex();
}

}  // namespace pt2onnx::lower
