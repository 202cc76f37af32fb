#include "tensor/views.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "tensor/recipe.h"

namespace pt2onnx::inline tensor {
namespace {

/// The axes from that of the longest stride to that of the shortest.
Ints outermost_first(const Layout& layout) {
  Ints order = iota(0, std::ssize(layout.sizes));
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return std::abs(layout.strides[a]) > std::abs(layout.strides[b]); });
  return order;
}

Ints permuted(const Ints& values, const Ints& order) {
  Ints result;
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

struct StridedRecipe final : Recipe {
  StridedRecipe(const Constant& viewed, Layout places)
      : Recipe(viewed.dtype(), places.sizes, {viewed}), source(viewed), layout(std::move(places)) {}

  void read(int64_t first, int64_t count, std::byte* out, Residency& residency) const override {
    const bool is_in_memory = source.recipe()->borrow(layout.offset, 0, residency) != nullptr;
    for_each_box(layout, first, count, [&](const Layout& box) {
      if (is_in_memory) {
        copy_in_bands(box, out, row_major_strides(box.sizes), residency);
      } else {
        compute_and_copy(box, out, residency);
      }
      out += element_count(box.sizes) * width;
    });
  }

  /// Crosses the source a band at a time, so that the pages behind can be released.
  void copy_in_bands(const Layout& box, std::byte* out, const Ints& out_strides, Residency& residency) const {
    const int64_t lowest = box.lowest();
    const int64_t span = box.highest() - lowest + 1;
    Layout band = box;
    if (span * width <= 4 * kMebibyte) {
      band.offset -= lowest;
      return copy_box(source.recipe()->borrow(lowest, span, residency), band, out, out_strides, width);
    }
    const Ints order = outermost_first(box);
    const int64_t axis = *std::find_if(order.begin(), order.end(), [&](int64_t a) { return box.sizes[a] > 1; });
    // Bands of whole tiles copy fastest.
    const int64_t half = box.sizes[axis] > 64 ? box.sizes[axis] / 64 * 32 : box.sizes[axis] / 2;
    band.sizes[axis] = half;
    copy_in_bands(band, out, out_strides, residency);
    band.sizes[axis] = box.sizes[axis] - half;
    band.offset += half * box.strides[axis];
    copy_in_bands(band, out + half * out_strides[axis] * width, out_strides, residency);
  }

  /// Computes the runs of the source that the box needs, packs them side by side, and copies from there.
  void compute_and_copy(const Layout& box, std::byte* out, Residency& residency) const {
    if (box.is_row_major()) return source.recipe()->read(box.offset, element_count(box.sizes), out, residency);
    Ints outer = outermost_first(box);
    Layout run;
    int64_t wanted = 1;
    // A run takes in the densest axes for as long as little of it is waste.
    for (; !outer.empty(); outer.pop_back()) {
      Layout longer = run;
      longer.sizes.push_back(box.sizes[outer.back()]);
      longer.strides.push_back(box.strides[outer.back()]);
      if (longer.strides.back() != 0) wanted *= longer.sizes.back();
      if (longer.highest() - longer.lowest() >= 2 * wanted) break;
      run = std::move(longer);
    }
    const int64_t length = run.highest() - run.lowest() + 1;
    const Layout starts{permuted(box.sizes, outer), permuted(box.strides, outer), box.offset + run.lowest()};
    Scratch scratch;
    std::byte* const runs = scratch.reserve(element_count(starts.sizes) * length * width);
    std::byte* next = runs;
    starts.for_each([&](int64_t start) {
      source.recipe()->read(start, length, next, residency);
      next += length * width;
    });
    Layout packed{box.sizes, box.strides, -run.lowest()};
    const Ints run_strides = row_major_strides(starts.sizes);
    for (size_t i = 0; i < outer.size(); ++i) packed.strides[outer[i]] = run_strides[i] * length;
    copy_box(runs, packed, out, row_major_strides(box.sizes), width);
  }

  Constant source;
  Layout layout;
};

struct Viewed {
  Constant source;
  Layout layout;
};

/// A view of a view is one view of the source.
Viewed viewed(const Constant& tensor) {
  if (const auto* view = dynamic_cast<const StridedRecipe*>(tensor.recipe().get())) return {view->source, view->layout};
  return {tensor, Layout::row_major(tensor.sizes())};
}

/// The layout with axes split, merged, added or dropped to give `sizes`, if strides can say that.
std::optional<Layout> with_sizes(const Layout& layout, const Ints& sizes) {
  const Layout runs = layout.coalesced();
  Layout result{sizes, Ints(sizes.size(), 0), layout.offset};
  size_t run = 0;
  int64_t left = runs.sizes[0];
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (left == 1) left = runs.sizes[++run];
    if (left % sizes[axis] != 0) return std::nullopt;
    left /= sizes[axis];
    result.strides[axis] = runs.strides[run] * left;
  }
  return result;
}

}  // namespace

Constant strided(const Constant& source, Layout layout) {
  if (element_count(layout.sizes) == 0) return Constant::from_bytes(source.dtype(), std::move(layout.sizes), {});
  // Whatever stride a file gives an axis of size 1 must not reach any arithmetic.
  for (size_t axis = 0; axis < layout.sizes.size(); ++axis) {
    if (layout.sizes[axis] == 1) layout.strides[axis] = 0;
  }
  if (layout.is_row_major()) {
    if (layout.sizes == source.sizes()) return source;
    if (const auto* stored = dynamic_cast<const StoredRecipe*>(source.recipe().get())) {
      return Constant(std::make_shared<StoredRecipe>(source.dtype(), std::move(layout.sizes), stored->storage,
                                                     stored->byte_offset + layout.offset * stored->width));
    }
  }
  return Constant(std::make_shared<StridedRecipe>(source, std::move(layout)));
}

Constant reshaped(const Constant& source, Ints sizes) {
  ensure(element_count(sizes) == source.numel(), "{} elements do not fill the shape {}", source.numel(),
         to_shape(sizes));
  if (sizes == source.sizes()) return source;
  if (source.numel() > 0) {
    const Viewed view = viewed(source);
    if (auto layout = with_sizes(view.layout, sizes)) return strided(view.source, *std::move(layout));
  }
  return strided(source, Layout::row_major(std::move(sizes)));
}

Constant transposed(const Constant& source, const Ints& permutation) {
  const Viewed view = viewed(source);
  return strided(view.source, {permuted(view.layout.sizes, permutation), permuted(view.layout.strides, permutation),
                               view.layout.offset});
}

Constant sliced(const Constant& source, int64_t axis, int64_t first, int64_t count, int64_t step) {
  Viewed view = viewed(source);
  view.layout.sizes[axis] = count;
  if (count > 0) view.layout.offset += first * view.layout.strides[axis];
  if (count > 1) view.layout.strides[axis] *= step;
  return strided(view.source, std::move(view.layout));
}

Constant expanded(const Constant& source, const Ints& sizes) {
  if (sizes == source.sizes()) return source;
  const Viewed view = viewed(source);
  Layout layout{sizes, Ints(sizes.size(), 0), view.layout.offset};
  const size_t added = sizes.size() - source.sizes().size();
  for (size_t axis = 0; axis < source.sizes().size(); ++axis) {
    if (source.sizes()[axis] != 1) layout.strides[added + axis] = view.layout.strides[axis];
  }
  return strided(view.source, std::move(layout));
}

Constant evaluated(const Constant& source) {
  std::vector<std::byte> bytes(source.byte_size());
  source.read(0, source.numel(), bytes.data());
  return Constant::from_bytes(source.dtype(), source.sizes(), std::move(bytes));
}

std::optional<Transposition> as_transposition(const Constant& tensor) {
  const Viewed view = viewed(tensor);
  if (view.layout.is_row_major() || tensor.numel() == 0) return std::nullopt;
  const Ints order = outermost_first(view.layout);
  Layout original{permuted(view.layout.sizes, order), permuted(view.layout.strides, order), view.layout.offset};
  if (!original.is_row_major()) return std::nullopt;
  Ints permutation(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) permutation[order[i]] = i;
  return Transposition{strided(view.source, std::move(original)), std::move(permutation)};
}

}  // namespace pt2onnx::inline tensor
