// The functions of tensor/dim.h that work on whole shapes and axes.

#include <algorithm>
#include <numeric>

#include "tensor/dim.h"

namespace pt2onnx::inline tensor {

Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

bool is_static(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](Dim dim) { return dim.is_static(); });
}

Ints to_ints(const Shape& shape) {
  Ints sizes;
  sizes.reserve(shape.size());
  for (const Dim dim : shape) sizes.push_back(dim.value());
  return sizes;
}

Dim product(const Shape& shape) {
  Dim total = 1;
  for (const Dim dim : shape) {
    int64_t unused = 0;
    if (total.is_static() && dim.is_static() && __builtin_mul_overflow(total.value(), dim.value(), &unused)) {
      throw Error(kInvalidModel, "a tensor of shape {} has too many elements", shape);
    }
    total = total * dim;
  }
  return total;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  const size_t lead = a.size() - b.size();
  for (size_t i = 0; i < b.size(); ++i) {
    const Dim x = a[lead + i];
    const bool may_fit = !x.is_static() || !b[i].is_static() || x == b[i] || x == 1 || b[i] == 1;
    require(may_fit, "shapes {} and {} do not broadcast", a, b);
    result[lead + i] = broadcast(x, b[i]);
  }
  return result;
}

Shape subshape(const Shape& shape, int64_t begin, int64_t end) {
  const int64_t rank = std::ssize(shape);
  const auto place = [&](int64_t index) { return std::clamp<int64_t>(index < 0 ? index + rank : index, 0, rank); };
  return {shape.begin() + place(begin), shape.begin() + std::max(place(begin), place(end))};
}

Shape join(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Shape with_size(Shape shape, int64_t axis, Dim size) {
  require(!shape.empty(), "a scalar has no axis {}", axis);
  shape[wrap_axis(axis, std::ssize(shape))] = size;
  return shape;
}

Shape with_inserted(Shape shape, int64_t axis, Dim size) {
  shape.insert(shape.begin() + wrap_axis(axis, std::ssize(shape) + 1), size);
  return shape;
}

Shape without(Shape shape, int64_t axis) {
  const int64_t position = wrap_axis(axis, std::ssize(shape));
  if (!shape.empty()) shape.erase(shape.begin() + position);
  return shape;
}

int64_t wrap_axis(int64_t axis, int64_t rank) {
  const int64_t axes = std::max<int64_t>(rank, 1);
  require(axis >= -axes && axis < axes, "a tensor of rank {} has no axis {}", rank, axis);
  return axis < 0 ? axis + axes : axis;
}

Ints wrap_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = wrap_axis(axis, rank);
  return axes;
}

Ints iota(int64_t begin, int64_t end) {
  constexpr int64_t kLongest = 1 << 24;
  if (end > begin + kLongest) throw Error(kLimitExceeded, "a table of positions exceeds the limit of {}", kLongest);
  Ints numbers(std::max<int64_t>(end - begin, 0));
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

}  // namespace pt2onnx::inline tensor
