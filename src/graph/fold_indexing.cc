// Folding the operators that pick or place elements by index.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/fold_rules.h"
#include "tensor/arithmetic.h"
#include "tensor/views.h"

namespace pt2onnx::inline graph {
namespace {

/// Counts the index from the front, and tells whether it lies within the axis.
bool wrap_index(int64_t& index, int64_t size) {
  if (index < 0) index += size;
  return index >= 0 && index < size;
}

Constant flattened(const Constant& source) { return reshaped(source, {source.numel()}); }

Folded fold_gather(const FoldedNode& n) {
  if (n.input(1).numel() > kMostEagerElements) return std::nullopt;
  const int64_t axis = n.node.get_int("axis");
  Ints indices = n.input(1).ints();
  for (int64_t& index : indices) {
    if (!wrap_index(index, n.input(0).sizes()[axis])) return std::nullopt;
  }
  return reshaped(gathered(n.input(0), axis, std::move(indices)), n.sizes);
}

/// The places in the flattened data that GatherElements reads, and ScatterElements writes.
std::optional<Ints> element_positions(const FoldedNode& n) {
  const Constant& data = n.input(0);
  const int64_t axis = n.node.get_int("axis");
  if (n.input(1).numel() > kMostEagerElements) return std::nullopt;
  Layout others{n.input(1).sizes(), row_major_strides(data.sizes())};
  for (size_t i = 0; i < others.sizes.size(); ++i) {
    if (std::cmp_not_equal(i, axis) && others.sizes[i] > data.sizes()[i]) return std::nullopt;
  }
  const int64_t stride = std::exchange(others.strides[axis], 0);
  Ints positions = n.input(1).ints();
  for (int64_t& index : positions) {
    if (!wrap_index(index, data.sizes()[axis])) return std::nullopt;
  }
  size_t next = 0;
  others.for_each([&](int64_t position) {
    positions[next] = positions[next] * stride + position;
    ++next;
  });
  return positions;
}

/// The places in the flattened data that GatherND reads, and ScatterND writes.
std::optional<Ints> nd_positions(const FoldedNode& n, int64_t batch_rank, int64_t count) {
  const Ints& sizes = n.input(0).sizes();
  const int64_t depth = n.input(1).sizes().back();
  if (count > kMostEagerElements || depth == 0) return std::nullopt;
  if (count == 0) return Ints();
  const Ints indices = n.input(1).ints();
  const int64_t tuples = std::ssize(indices) / depth;
  const int64_t tuples_per_batch = tuples / element_count({sizes.begin(), sizes.begin() + batch_rank});
  const int64_t length = count / tuples;
  Ints positions;
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    int64_t slice = tuple / tuples_per_batch;
    for (int64_t k = 0; k < depth; ++k) {
      int64_t index = indices[tuple * depth + k];
      if (!wrap_index(index, sizes[batch_rank + k])) return std::nullopt;
      slice = slice * sizes[batch_rank + k] + index;
    }
    for (int64_t i = 0; i < length; ++i) positions.push_back(slice * length + i);
  }
  return positions;
}

Folded picked(const FoldedNode& n, const Constant& flat, std::optional<Ints> positions) {
  if (!positions) return std::nullopt;
  return evaluated(reshaped(gathered(flat, 0, *std::move(positions)), n.sizes));
}

template <typename Lane>
Lane reduced(std::string_view reduction, Lane a, Lane b) {
  if (reduction == "add") return static_cast<Lane>(wrapping(a) + wrapping(b));
  if (reduction == "mul") return static_cast<Lane>(wrapping(a) * wrapping(b));
  if (std::isnan(b)) return b;
  return reduction == "max" ? std::max(a, b) : std::min(a, b);
}

Folded scattered(const FoldedNode& n, const std::optional<Ints>& positions) {
  const Constant& data = n.input(0);
  const Constant& updates = n.input(2);
  if (!positions || data.numel() > kMostEagerElements) return std::nullopt;
  const std::string_view reduction = n.node.get_string("reduction");
  if (reduction == "none") {
    Ints sources = iota(0, data.numel());
    for (int64_t i = 0; i < updates.numel(); ++i) sources[(*positions)[i]] = data.numel() + i;
    return picked(n, evaluated(concatenated({flattened(data), flattened(updates)}, 0)), std::move(sources));
  }
  if (is_complex(n.dtype)) return std::nullopt;
  return with_lane(n.dtype, [&]<typename Lane>(Lane /*lane*/) {
    std::vector<Lane> elements = to_lane<Lane>(data);
    auto position = positions->begin();
    for_each_element<Lane>(updates, [&](Lane update) {
      Lane& element = elements[*position++];
      element = reduced(reduction, element, update);
    });
    return from_lane(n.dtype, n.sizes, elements);
  });
}

Folded fold_trilu(const FoldedNode& n) {
  const Constant& source = n.input(0);
  if (source.numel() > kMostEagerElements) return std::nullopt;
  const int64_t rows = n.sizes[n.rank() - 2];
  const int64_t columns = n.sizes.back();
  const int64_t diagonal = std::clamp(n.has_input(1) ? n.input(1).ints()[0] : 0, -rows, columns);
  const bool keeps_upper = n.node.get_int("upper") != 0;
  const int64_t width = byte_width(n.dtype);
  std::vector<std::byte> bytes(source.byte_size());
  source.read(0, source.numel(), bytes.data());
  for (int64_t line = 0; line < source.numel() / columns; ++line) {
    const int64_t border = std::clamp<int64_t>(line % rows + diagonal + (keeps_upper ? 0 : 1), 0, columns);
    const int64_t first = line * columns + (keeps_upper ? 0 : border);
    std::memset(bytes.data() + first * width, 0, (keeps_upper ? border : columns - border) * width);
  }
  return Constant::from_bytes(n.dtype, n.sizes, std::move(bytes));
}

Folded fold_one_hot(const FoldedNode& n) {
  if (element_count(n.sizes) > kMostEagerElements) return std::nullopt;
  const int64_t axis = wrap_axis(n.node.get_int("axis"), n.rank());
  const int64_t depth = n.sizes[axis];
  const int64_t inner = row_major_strides(n.sizes)[axis];
  Ints indices = n.input(0).ints();
  Ints choices(element_count(n.sizes), 0);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (wrap_index(indices[i], depth)) choices[(i / inner * depth + indices[i]) * inner + i % inner] = 1;
  }
  return picked(n, n.input(2), std::move(choices));
}

}  // namespace

Folded fold_indexing(const FoldedNode& n) {
  switch (n.node.op) {
    case Op::kGather:
      return fold_gather(n);
    case Op::kGatherElements:
      return picked(n, flattened(n.input(0)), element_positions(n));
    case Op::kGatherND:
      return picked(n, flattened(n.input(0)), nd_positions(n, n.node.get_int("batch_dims"), element_count(n.sizes)));
    case Op::kScatterElements:
      return scattered(n, element_positions(n));
    case Op::kScatterND:
      return scattered(n, nd_positions(n, 0, n.input(2).numel()));
    case Op::kTrilu:
      return fold_trilu(n);
    case Op::kOneHot:
      return fold_one_hot(n);
    default:
      return std::nullopt;
  }
}

}  // namespace pt2onnx::inline graph
