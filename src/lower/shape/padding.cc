#include "lower/shape/padding.h"

#include <algorithm>
#include <array>

#include "lower/lowering.h"
#include "lower/shape/shape.h"
#include "lower/shape/slices.h"

namespace pt2onnx::lower {
namespace {

/// What each axis gains at its two ends.
struct Margins {
  Shape before;
  Shape after;
};

Value grow(Value x, const Margins& margins, std::string_view onnx_mode, const Scalar& fill) {
  const Shape amounts = join(margins.before, margins.after);
  if (std::all_of(amounts.begin(), amounts.end(), [](Dim amount) { return amount == 0; })) return x;
  if (x.known_empty()) {
    Shape shape = x.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = shape[axis] + margins.before[axis] + margins.after[axis];
    return full(shape, fill, x.dtype());
  }
  return op::Pad(x, sizes(amounts), fill.is(0) ? Value() : fill.as(x.dtype()), {.mode = onnx_mode});
}

/// PyTorch wraps at most once, so the margins are slices. Pad's own mode is not defined for an empty tensor.
Value wrap_around(Value x, const Margins& margins) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim before = margins.before[axis];
    const Dim after = margins.after[axis];
    if (before == 0 && after == 0) continue;
    x = concat({narrow(x, axis, -before, before), x, narrow(x, axis, 0, after)}, axis);
  }
  return x;
}

Value crop(Value x, const Margins& margins) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    x = narrow(x, axis, -margins.before[axis], x.size(axis) + margins.before[axis] + margins.after[axis]);
  }
  return x;
}

/// In the order of ATen's enum.
constexpr std::array<std::string_view, 4> kModes = {"reflect", "replicate", "circular", "constant"};

Value pad_named(Value x, const Shape& amounts, std::string_view mode, const std::optional<Scalar>& fill) {
  return pad(x, amounts, mode, fill.value_or(0));
}

Value pad_numbered(Value x, const Shape& amounts, int64_t mode, const std::optional<Scalar>& fill) {
  require(mode >= 0 && mode < std::ssize(kModes), "there is no padding mode {}", mode);
  return pad_named(x, amounts, kModes[mode], fill);
}

}  // namespace

Value pad(Value x, const Shape& amounts, std::string_view mode, const Scalar& fill) {
  require(std::count(kModes.begin(), kModes.end(), mode) == 1, "there is no padding mode `{}`", mode);
  require(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2 * x.rank(), "the padding {} does not fit {}", amounts,
          x.type());
  Margins gained{Shape(x.rank(), 0), Shape(x.rank(), 0)};
  Margins lost = gained;
  Shape shape = x.shape();
  for (int64_t i = 0; i < std::ssize(amounts); ++i) {
    const int64_t axis = x.rank() - 1 - i / 2;
    const auto side = i % 2 == 0 ? &Margins::before : &Margins::after;
    // With a constant, ONNX's Pad crops as PyTorch does, so an amount of unknown sign needs no second node.
    const Dim gain = mode == "constant" && !amounts[i].is_static() ? amounts[i] : max(amounts[i], 0);
    (gained.*side)[axis] = gain;
    (lost.*side)[axis] = amounts[i] - gain;
    shape[axis] = shape[axis] + amounts[i];
  }
  // Only circular padding does not see the elements that are cropped.
  if (mode == "circular") return assume_shape(wrap_around(crop(x, lost), gained), shape);
  return assume_shape(crop(grow(x, gained, mode == "replicate" ? "edge" : mode, fill), lost), shape);
}

void register_padding(Registry& r) {
  r.add("pad", pad_named).complex();
  r.add("_pad_enum", pad_numbered).complex();
  r.add("constant_pad_nd", [](Value x, const Shape& amounts, const Scalar& fill) {
     return pad(x, amounts, "constant", fill);
   }).complex();
  r.add("reflection_pad1d reflection_pad2d reflection_pad3d", [](Value x, const Shape& amounts) {
     return pad(x, amounts, "reflect");
   }).complex();
  r.add("replication_pad1d replication_pad2d replication_pad3d", [](Value x, const Shape& amounts) {
     return pad(x, amounts, "replicate");
   }).complex();
  r.add("_pad_circular", [](Value x, const Shape& amounts) { return pad(x, amounts, "circular"); }).complex();
}

}  // namespace pt2onnx::lower
