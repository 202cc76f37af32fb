#include "tensor/layout.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace pt2onnx::inline tensor {
namespace {

/// One axis of a copy. The strides count bytes.
struct Axis {
  int64_t size = 1;
  int64_t from = 0;
  int64_t to = 0;
};

template <int64_t kWidth>
void copy_line(const std::byte* source, std::byte* out, Axis axis) {
  if (axis.from == kWidth && axis.to == kWidth) {
    std::memcpy(out, source, axis.size * kWidth);
  } else if (axis.from == 0 && axis.to == kWidth) {
    std::byte element[kWidth];
    std::memcpy(element, source, kWidth);
    for (int64_t i = 0; i < axis.size; ++i) std::memcpy(out + i * kWidth, element, kWidth);
  } else {
    for (int64_t i = 0; i < axis.size; ++i) std::memcpy(out + i * axis.to, source + i * axis.from, kWidth);
  }
}

/// Interleaving the upper half of the rows with the lower half, four times over, transposes them.
void transpose_16_bytes(const std::byte* source, int64_t source_row, std::byte* out, int64_t out_row) {
  using Row = uint8_t __attribute__((vector_size(16)));
  Row rows[16], mixed[16];
#pragma GCC unroll 16
  for (int64_t i = 0; i < 16; ++i) std::memcpy(&rows[i], source + i * source_row, sizeof(Row));
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < 8; ++i) {
      const Row a = rows[i], b = rows[i + 8];
      mixed[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      mixed[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < 16; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < 16; ++i) std::memcpy(out + i * out_row, &rows[i], sizeof(Row));
}

/// Transposes a square through a buffer, so that each cache line on either side is touched once.
template <int64_t kWidth, int64_t kSide>
void transpose_tile(const std::byte* source, int64_t source_row, std::byte* out, int64_t out_row) {
  if constexpr (kWidth == 1) {
    for (int64_t j = 0; j < kSide; j += 16) {
      for (int64_t i = 0; i < kSide; i += 16) {
        transpose_16_bytes(source + i * source_row + j, source_row, out + j * out_row + i, out_row);
      }
    }
    return;
  }
  std::byte tile[kSide][kSide][kWidth];
  for (int64_t i = 0; i < kSide; ++i) std::memcpy(tile[i], source + i * source_row, kSide * kWidth);
  for (int64_t j = 0; j < kSide; ++j) {
    for (int64_t i = 0; i < kSide; ++i) std::memcpy(out + j * out_row + i * kWidth, tile[i][j], kWidth);
  }
}

/// `written` is the axis along which the output is densest, and `read` the one along which the source is.
template <int64_t kWidth>
void copy_plane(const std::byte* source, std::byte* out, Axis read, Axis written) {
  constexpr int64_t kSide = 32;
  if (read.size == 1) return copy_line<kWidth>(source, out, written);
  const bool is_dense = read.from == kWidth && written.to == kWidth;
  for (int64_t i = 0; i < written.size; i += kSide) {
    const int64_t rows = std::min(kSide, written.size - i);
    for (int64_t j = 0; j < read.size; j += kSide) {
      const int64_t columns = std::min(kSide, read.size - j);
      const std::byte* from = source + i * written.from + j * read.from;
      std::byte* to = out + i * written.to + j * read.to;
      if (is_dense && rows == kSide && columns == kSide) {
        transpose_tile<kWidth, kSide>(from, written.from, to, read.to);
        continue;
      }
      for (int64_t k = 0; k < columns; ++k) {
        copy_line<kWidth>(from + k * read.from, to + k * read.to, {rows, written.from, written.to});
      }
    }
  }
}

using PlaneCopier = void (*)(const std::byte*, std::byte*, Axis, Axis);

PlaneCopier plane_copier(int64_t width) {
  switch (width) {
    case 1:
      return copy_plane<1>;
    case 2:
      return copy_plane<2>;
    case 4:
      return copy_plane<4>;
    case 8:
      return copy_plane<8>;
    default:
      ensure(width == 16, "no dtype is {} bytes wide", width);
      return copy_plane<16>;
  }
}

/// Removes and returns the axis along which the source is densest, if it is denser there than along `written`.
Axis take_densest(std::vector<Axis>& axes, Axis written) {
  auto densest = axes.end();
  int64_t least = std::abs(written.from);
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (axis->from == 0 || std::abs(axis->from) >= least) continue;
    densest = axis;
    least = std::abs(axis->from);
  }
  if (densest == axes.end()) return {};
  const Axis taken = *densest;
  axes.erase(densest);
  return taken;
}

}  // namespace

int64_t element_count(const Ints& sizes) {
  if (std::find(sizes.begin(), sizes.end(), 0) != sizes.end()) return 0;
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (__builtin_mul_overflow(count, size, &count)) return INT64_MAX;
  }
  return count;
}

Ints row_major_strides(const Ints& sizes) {
  Ints strides(sizes.size(), 0);
  if (element_count(sizes) == 0) return strides;
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) strides[axis] = stride;
  return strides;
}

Layout Layout::row_major(Ints sizes) {
  Ints strides = row_major_strides(sizes);
  return {std::move(sizes), std::move(strides)};
}

bool Layout::is_row_major() const {
  int64_t expected = 1;
  for (size_t axis = sizes.size(); axis-- > 0; expected *= sizes[axis]) {
    if (sizes[axis] != 1 && strides[axis] != expected) return false;
  }
  return true;
}

int64_t Layout::lowest() const {
  int64_t position = offset;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    position += std::min<int64_t>(strides[axis], 0) * (sizes[axis] - 1);
  return position;
}

int64_t Layout::highest() const {
  int64_t position = offset;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    position += std::max<int64_t>(strides[axis], 0) * (sizes[axis] - 1);
  return position;
}

Layout Layout::coalesced() const {
  Layout result{.offset = offset};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (!result.sizes.empty() && result.strides.back() == sizes[axis] * strides[axis]) {
      result.sizes.back() *= sizes[axis];
      result.strides.back() = strides[axis];
    } else {
      result.sizes.push_back(sizes[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  if (result.sizes.empty()) return {{1}, {1}, offset};
  return result;
}

void Layout::for_each(FunctionRef<void(int64_t)> visit) const {
  Ints index(sizes.size(), 0);
  int64_t position = offset;
  for (int64_t left = element_count(sizes); left > 0; --left) {
    visit(position);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (++index[axis] < sizes[axis]) {
        position += strides[axis];
        break;
      }
      position -= strides[axis] * (sizes[axis] - 1);
      index[axis] = 0;
    }
  }
}

void for_each_box(const Layout& layout, int64_t first, int64_t count, FunctionRef<void(const Layout&)> visit) {
  const Layout whole = layout.coalesced();
  const Ints steps = row_major_strides(whole.sizes);
  while (count > 0) {
    // The outermost axis along which whole steps can be taken from here.
    int64_t axis = 0;
    while (first % steps[axis] != 0 || count < steps[axis]) ++axis;
    Layout box{{whole.sizes.begin() + axis, whole.sizes.end()},
               {whole.strides.begin() + axis, whole.strides.end()},
               whole.offset};
    for (int64_t i = 0; i <= axis; ++i) box.offset += first / steps[i] % whole.sizes[i] * whole.strides[i];
    box.sizes[0] = std::min(count / steps[axis], whole.sizes[axis] - first / steps[axis] % whole.sizes[axis]);
    visit(box);
    first += box.sizes[0] * steps[axis];
    count -= box.sizes[0] * steps[axis];
  }
}

void copy_box(const std::byte* source, const Layout& box, std::byte* out, const Ints& out_strides, int64_t width) {
  std::vector<Axis> outer;
  for (size_t i = 0; i < box.sizes.size(); ++i) {
    outer.push_back({box.sizes[i], box.strides[i] * width, out_strides[i] * width});
  }
  const Axis written = outer.back();
  outer.pop_back();
  const Axis read = take_densest(outer, written);
  const PlaneCopier copy = plane_copier(width);

  int64_t planes = 1;
  for (const Axis& axis : outer) planes *= axis.size;
  for (int64_t plane = 0; plane < planes; ++plane) {
    int64_t from = box.offset * width;
    int64_t to = 0;
    int64_t rest = plane;
    for (auto axis = outer.rbegin(); axis != outer.rend(); rest /= axis->size, ++axis) {
      from += rest % axis->size * axis->from;
      to += rest % axis->size * axis->to;
    }
    copy(source + from, out + to, read, written);
  }
}

}  // namespace pt2onnx::inline tensor
