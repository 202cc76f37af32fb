// The constants of views.h that no strides can describe: they are assembled from runs of their sources.

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensor/recipe.h"
#include "tensor/views.h"

namespace pt2onnx::inline tensor {
namespace {

int64_t elements_after(const Ints& sizes, int64_t axis) {
  return element_count({sizes.begin() + axis + 1, sizes.end()});
}

Ints with_axis(Ints sizes, int64_t axis, int64_t size) {
  sizes[axis] = size;
  return sizes;
}

struct ConcatRecipe final : Recipe {
  ConcatRecipe(Ints shape, const std::vector<Constant>& all_parts, int64_t axis)
      : Recipe(all_parts[0].dtype(), std::move(shape)) {
    for (const Constant& part : all_parts) {
      if (part.numel() == 0) continue;
      parts.push_back(part);
      bounds.push_back(bounds.back() + part.sizes()[axis] * elements_after(sizes, axis));
      steps = std::max(steps, part.recipe()->steps + 1);
    }
  }

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override {
    const int64_t row_length = bounds.back();
    const int64_t first_row = first / row_length;
    const int64_t last_row = (first + count - 1) / row_length;
    Scratch scratch;
    // What is wanted of each part is one run of it, which is dealt out to the rows.
    for (size_t i = 0; i < parts.size(); ++i) {
      const int64_t length = bounds[i + 1] - bounds[i];
      const auto before = [&](int64_t position) {
        return position / row_length * length + std::clamp<int64_t>(position % row_length - bounds[i], 0, length);
      };
      if (before(first + count) == before(first)) continue;
      const std::byte* run =
          scratch.fetch(*parts[i].recipe(), before(first), before(first + count) - before(first), residency);
      for (int64_t row = first_row; row <= last_row; ++row) {
        const int64_t begin = std::max(first, row * row_length + bounds[i]);
        const int64_t end = std::min(first + count, row * row_length + bounds[i + 1]);
        if (begin >= end) continue;
        std::memcpy(out + (begin - first) * width, run, (end - begin) * width);
        run += (end - begin) * width;
      }
    }
  }

  std::vector<Constant> parts;
  Ints bounds = {0};  // Where each part starts within a row, and then the row's length.
};

struct GatherRecipe final : Recipe {
  GatherRecipe(const Constant& data, int64_t axis, Ints picked)
      : Recipe(data.dtype(), with_axis(data.sizes(), axis, std::ssize(picked)), {data}),
        source(data),
        indices(std::move(picked)),
        axis_size(data.sizes()[axis]),
        slice_length(elements_after(sizes, axis)) {}

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override {
    for (int64_t position = first; position < first + count;) {
      const int64_t slice = position / slice_length;
      const int64_t within = position % slice_length;
      const int64_t length = std::min(slice_length - within, first + count - position);
      const int64_t source_slice = slice / std::ssize(indices) * axis_size + indices[slice % std::ssize(indices)];
      source.recipe()->read(source_slice * slice_length + within, length, out + (position - first) * width, residency);
      position += length;
    }
  }

  Constant source;
  Ints indices;
  int64_t axis_size;
  int64_t slice_length;
};

struct ReinterpretRecipe final : Recipe {
  ReinterpretRecipe(const Constant& data, DType element_dtype, Ints shape)
      : Recipe(element_dtype, std::move(shape), {data}), source(data) {
    ensure(numel * width == data.byte_size(), "{} bytes are not {} elements of {}", data.byte_size(), numel, dtype);
  }

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override {
    const int64_t source_width = source.recipe()->width;
    const int64_t begin = first * width / source_width;
    const int64_t end = ((first + count) * width + source_width - 1) / source_width;
    Scratch scratch;
    const std::byte* bytes = scratch.fetch(*source.recipe(), begin, end - begin, residency);
    std::memcpy(out, bytes + first * width % source_width, count * width);
  }

  Constant source;
};

}  // namespace

Constant concatenated(const std::vector<Constant>& parts, int64_t axis) {
  int64_t total = 0;
  for (const Constant& part : parts) total += part.sizes()[axis];
  return Constant(std::make_shared<ConcatRecipe>(with_axis(parts.at(0).sizes(), axis, total), parts, axis));
}

Constant gathered(const Constant& source, int64_t axis, Ints indices) {
  if (indices.size() == 1) return sliced(source, axis, indices[0], 1);
  return Constant(std::make_shared<GatherRecipe>(source, axis, std::move(indices)));
}

Constant reinterpreted(const Constant& source, DType dtype, Ints sizes) {
  return Constant(std::make_shared<ReinterpretRecipe>(source, dtype, std::move(sizes)));
}

}  // namespace pt2onnx::inline tensor
