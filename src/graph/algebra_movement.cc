// The functions of graph/algebra.h that move elements.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

Ints sorted_axes(const Ints& axes, int64_t rank) {
  Ints sorted = wrap_axes(axes, rank);
  std::sort(sorted.begin(), sorted.end());
  require(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(), "an axis is named twice");
  return sorted;
}

bool depends_on_data(Dim dim) {
  const std::vector<const DimAtom*> symbols = symbols_in({dim});
  return std::any_of(symbols.begin(), symbols.end(), [](const DimAtom* symbol) { return symbol->name.empty(); });
}

/// A bound that is known to lie at an end of the axis is given as a number, so that it needs no arithmetic.
Dim open_if_past_end(Dim bound, Dim size) {
  if (bound.is_static()) return bound;
  if (known_le(size, bound)) return INT64_MAX;
  const Dim from_back = bound - size;
  return from_back.is_static() && known_le(0, bound) ? from_back : bound;
}

}  // namespace

Value reshape(Value x, const Shape& shape) {
  Shape target = shape;
  Shape result = shape;
  require(std::count(shape.begin(), shape.end(), Dim(-1)) <= 1, "shape {} has more than one -1", shape);
  if (const auto open = std::find(result.begin(), result.end(), Dim(-1)); open != result.end()) {
    *open = 1;
    const Dim others = product(result);
    require(others != 0, "the size -1 is ambiguous in shape {}", shape);
    *open = floor_div(x.numel(), others);
    // Like PyTorch, runtimes cannot solve for -1 beside a size of 0, which sizes that depend on data often are.
    if (open->is_static() || (!open->is_unknown() && depends_on_data(others))) target = result;
  }
  if (result == x.shape()) return x;
  const bool may_be_zero = std::any_of(target.begin(), target.end(), [](Dim d) { return !known_ne(d, 0); });
  return op::Reshape(x, sizes(target), {.allowzero = may_be_zero ? 1 : 0});
}

Value reshape_like(Value x, Value like) { return reshape(x, like.shape()); }

Value flatten(Value x) { return reshape(x, {-1}); }

Value at_least_1d(Value x) { return x.rank() == 0 ? unsqueeze(x, {0}) : x; }

Value unsqueeze(Value x, const Ints& axes) {
  return axes.empty() ? x : op::Unsqueeze(x, ints(sorted_axes(axes, x.rank() + std::ssize(axes))));
}

Value squeeze(Value x, const Ints& axes) {
  return axes.empty() || x.rank() == 0 ? x : op::Squeeze(x, ints(sorted_axes(axes, x.rank())));
}

Value transpose(Value x, const Ints& permutation) {
  const Ints order = wrap_axes(permutation, x.rank());
  require(std::ssize(order) == x.rank(), "{} is no order of the axes of shape {}", to_shape(order), x.shape());
  return order == all_axes(x) ? x : op::Transpose(x, {.perm = order});
}

Value swap_axes(Value x, int64_t a, int64_t b) {
  Ints order = iota(0, std::max<int64_t>(x.rank(), 1));
  std::swap(order[wrap_axis(a, x.rank())], order[wrap_axis(b, x.rank())]);
  return x.rank() == 0 ? x : transpose(x, order);
}

Value move_axis(Value x, int64_t from, int64_t to) {
  from = wrap_axis(from, x.rank());
  to = wrap_axis(to, x.rank());
  if (from == to) return x;
  Ints order = all_axes(x);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Ints inverse_permutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse.at(wrap_axis(permutation[i], std::ssize(inverse))) = i;
  return inverse;
}

Value expand(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const int64_t added = std::ssize(shape) - x.rank();
  require(added >= 0, "shape {} cannot be expanded to {}", x.shape(), shape);
  Shape target = shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim size = x.size(axis);
    require(!known_ne(size, 1) || !known_ne(size, shape[added + axis]), "shape {} cannot be expanded to {}", x.shape(),
            shape);
    if (size == shape[added + axis]) target[added + axis] = 1;
  }
  return assume_shape(op::Expand(x, sizes(target)), shape);
}

Value slice(Value x, int64_t axis, Dim begin, Dim end, Dim step) {
  require(x.rank() > 0, "a scalar cannot be sliced");
  const Dim size = x.size(axis);
  if (step == 1 && (begin == 0 || known_le(begin, -size)) && known_le(size, end)) return x;
  if (!known_lt(0, step)) return op::Slice(x, sizes({begin}), sizes({end}), ints({axis}), sizes({step}));
  const Value part = op::Slice(x, sizes({open_if_past_end(begin, size)}), sizes({open_if_past_end(end, size)}),
                               ints({axis}), sizes({step}));
  const bool is_inside = known_le(0, begin) && known_le(begin, end) && known_le(end, size);
  return is_inside && !part.size(axis).is_static()
             ? assume_shape(part, with_size(x.shape(), axis, ceil_div(end - begin, step)))
             : part;
}

Value select(Value x, int64_t axis, Dim index) {
  require(x.rank() > 0, "a scalar cannot be indexed");
  const Dim size = x.size(axis);
  require(!known_le(size, index) && !known_lt(index, -size), "index {} is outside an axis of size {}", index, size);
  if (size == 1) return squeeze(x, {axis});
  if (index.is_static() && size.is_static()) index = mod(index, size);
  return op::Gather(x, to_value(index), {.axis = axis});
}

Value flip(Value x, const Ints& axes) {
  Ints flipped = sorted_axes(axes, x.rank());
  std::erase_if(flipped, [&](int64_t axis) { return known_le(x.size(axis), 1); });
  if (flipped.empty()) return x;
  const Value backwards = ints(Ints(flipped.size(), -1));
  return assume_shape(op::Slice(x, backwards, ints(Ints(flipped.size(), INT64_MIN)), ints(flipped), backwards),
                      x.shape());
}

Value concat(const Values& parts, int64_t axis) {
  require(!parts.empty(), "an empty list of tensors cannot be joined");
  require(parts.front().rank() > 0, "scalars cannot be concatenated");
  Values filled = parts;
  std::erase_if(filled, [&](Value part) { return part.size(axis) == 0; });
  if (filled.empty()) return parts.front();
  return filled.size() == 1 ? filled.front() : op::Concat(filled, {.axis = axis});
}

Value stack(const Values& parts, int64_t axis) {
  Values raised;
  for (const Value part : parts) raised.push_back(unsqueeze(part, {axis}));
  return concat(raised, axis);
}

Values split(Value x, int64_t axis, const Shape& lengths) {
  if (lengths.size() <= 1) return lengths.empty() ? Values() : Values{x};
  return op::Split(x, sizes(lengths), {.axis = axis});
}

Value pad_axis(Value x, int64_t axis, Dim before, Dim after, const Scalar& fill) {
  if (before == 0 && after == 0) return x;
  const Shape none(x.rank(), 0);
  const Value pads = sizes(join(with_size(none, axis, before), with_size(none, axis, after)));
  return op::Pad(x, pads, fill.is(0) ? Value() : fill.as(x.dtype()));
}

}  // namespace pt2onnx::inline graph
