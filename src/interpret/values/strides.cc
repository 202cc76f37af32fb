#include "interpret/values/strides.h"

#include <algorithm>

namespace pt2onnx::interpret {
namespace {

/// Axes that follow each other in memory, taken as one.
struct Run {
  Dim size;
  Dim stride;
};

/// `dims` with 1 for each dynamic size of `shape` that can only be 0 or 1. An empty tensor's aliasing does not matter.
Shape as_if_filled(Shape dims, const Shape& shape) {
  for (const Dim unit : shape) {
    if (unit.is_static() || !known_le(unit, 1)) continue;
    for (Dim& dim : dims) {
      while (!dim.is_static() && mod(dim, unit) == 0) dim = floor_div(dim, unit);
    }
  }
  return dims;
}

/// Innermost first. Axes of size 1 do not count.
std::vector<Run> runs_of(const Shape& shape, const Shape& strides) {
  std::vector<Run> runs;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().size * runs.back().stride) {
      runs.back().size = runs.back().size * shape[axis];
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  return runs;
}

Strides fit_runs(const std::vector<Run>& runs, const Shape& shape) {
  Shape strides(shape.size(), 1);
  size_t axis = shape.size();
  for (const Run& run : runs) {
    // The outermost run takes what is left, however its size is spelt.
    const bool is_last = &run == &runs.back();
    Dim covered = 1;
    while (axis > 0 && (is_last || covered != run.size)) {
      strides[--axis] = covered * run.stride;
      covered = covered * shape[axis];
    }
    if (!is_last && covered != run.size) return std::nullopt;
  }
  return strides;
}

std::optional<Ints> dense_order(const Shape& shape, const Shape& strides) {
  Ints rest = iota(0, std::ssize(shape));
  Ints order;
  for (Dim expected = 1; !rest.empty(); expected = expected * shape[order.front()]) {
    const auto next = std::find_if(rest.rbegin(), rest.rend(),
                                   [&](int64_t axis) { return shape[axis] == 1 || strides[axis] == expected; });
    if (next == rest.rend()) return std::nullopt;
    order.insert(order.begin(), *next);
    std::erase(rest, order.front());
  }
  return order;
}

}  // namespace

Dim from_front(Dim position, Dim length) { return position + length * clamp(-position, 0, 1); }

Shape dense_strides(const Shape& shape, const Ints& order) {
  Shape strides(shape.size(), 1);
  for (size_t i = order.size(); i-- > 1;) strides[order[i - 1]] = strides[order[i]] * shape[order[i]];
  return strides;
}

Shape contiguous_strides(const Shape& shape) { return dense_strides(shape, iota(0, std::ssize(shape))); }

std::optional<Ints> format_order(int64_t memory_format, int64_t rank) {
  constexpr int64_t kContiguous = 0;
  constexpr int64_t kPreserve = 1;
  if (memory_format == kPreserve) return std::nullopt;
  Ints order = iota(0, rank);
  if (memory_format != kContiguous && rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool is_dense_in(const Shape& shape, const Strides& strides, const Ints& order) {
  if (std::all_of(shape.begin(), shape.end(), [](Dim size) { return size == 1; })) return true;
  if (std::find(shape.begin(), shape.end(), Dim(0)) != shape.end()) return true;
  if (!strides) return false;
  const Shape sizes = as_if_filled(shape, shape);
  const Shape steps = as_if_filled(*strides, shape);
  const Shape dense = dense_strides(sizes, order);
  return std::all_of(order.begin(), order.end(),
                     [&](int64_t axis) { return sizes[axis] == 1 || steps[axis] == dense[axis]; });
}

bool is_contiguous(const Shape& shape, const Strides& strides) {
  return is_dense_in(shape, strides, iota(0, std::ssize(shape)));
}

std::optional<Ints> memory_order(const Shape& shape, const Strides& strides) {
  if (!strides) return std::nullopt;
  if (auto order = dense_order(shape, *strides)) return order;
  const Shape& steps = *strides;
  Ints order;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) order.push_back(axis);
  }
  if (is_static(steps)) {
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return known_lt(steps[b], steps[a]); });
  }
  for (size_t i = 0; i < order.size(); ++i) {
    if (steps[order[i]] == 0 || (i > 0 && !known_lt(steps[order[i]], steps[order[i - 1]]))) return std::nullopt;
  }
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) order.push_back(axis);
  }
  return order;
}

Strides reshaped_strides(const Shape& shape, const Shape& strides, const Shape& new_shape) {
  if (is_contiguous(shape, strides)) return contiguous_strides(new_shape);
  return fit_runs(runs_of(as_if_filled(shape, shape), as_if_filled(strides, shape)), as_if_filled(new_shape, shape));
}

bool only_splits_axes(const Shape& shape, const Shape& new_shape) {
  std::vector<Run> runs;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) runs.push_back({shape[axis], 1});
  }
  return fit_runs(runs, new_shape).has_value();
}

Condition copies_into_order(const Shape& shape, const Shape& strides, const Ints& order) {
  const Shape dense = dense_strides(shape, order);
  Condition copies = Condition::equal(product(shape), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    copies = copies || (!Condition::equal(shape[axis], 1) && !Condition::equal(strides[axis], dense[axis]));
  }
  return copies;
}

// A view needs the new shape to have a boundary wherever memory jumps between two axes that are longer than 1.
Condition copies_into_shape(const Shape& shape, const Shape& strides, const Shape& new_shape) {
  Condition copies = Condition::equal(product(shape), 0);
  for (int64_t inner = 1; inner < std::ssize(shape); ++inner) {
    Condition is_crossed = !Condition::equal(shape[inner], 1);
    for (int64_t axis = 1; axis < std::ssize(new_shape); ++axis) {
      is_crossed = is_crossed && !Condition::equal(product(subshape(shape, inner)), product(subshape(new_shape, axis)));
    }
    for (int64_t outer = inner - 1; outer >= 0; --outer) {
      const Condition jumps = !Condition::equal(strides[outer], shape[inner] * strides[inner]);
      copies = copies || (is_crossed && !Condition::equal(shape[outer], 1) && jumps);
      is_crossed = is_crossed && Condition::equal(shape[outer], 1);
    }
  }
  return copies;
}

}  // namespace pt2onnx::interpret
