// Looking rows up in a table, singly or in bags.

#include "graph/graph.h"
#include "lower/nn/layers.h"
#include "lower/nn/nn.h"
#include "tensor/constant.h"

namespace pt2onnx::lower {
namespace {

enum class BagMode : uint8_t { kSum, kMean, kMax };

Value embedding(Value table, Value indices, Ignored /*padding_idx*/, Ignored /*scale_grad_by_freq*/,
                Ignored /*sparse*/) {
  return op::Gather(table, indices);
}

Value embedding_renorm(Value table, Value indices, double max_norm, double norm_type) {
  if (indices.known_empty()) return table;
  const Value used = cast(flatten(indices), DType::kInt64);
  const Value rows = op::Gather(table, used);
  const Value norms = call("linalg_vector_norm", {rows, norm_type, Ints{1}, true}).value();
  return op::ScatterND(table, unsqueeze(used, {1}), where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows));
}

// The step of offsets that are known to be 0, step, 2 * step... `nn.EmbeddingBag` makes such for a matrix of indices.
std::optional<Dim> even_step(Value offsets, Dim total) {
  if (const Node* converted = producer(offsets, Op::kCast)) offsets = converted->input(0);
  if (const Node* range = producer(offsets, Op::kRange)) {
    const Shape* step = range->input(2).contents();
    const Shape* end = range->input(1).contents();
    if (range->input(0).known_number() != 0 || step == nullptr || end == nullptr) return std::nullopt;
    return end->at(0) == total ? std::optional(step->at(0)) : std::nullopt;
  }
  if (offsets.constant() == nullptr || !total.is_static()) return std::nullopt;
  const Ints starts = offsets.constant()->ints();
  const int64_t step = total.value() / std::ssize(starts);
  for (size_t i = 0; i < starts.size(); ++i) {
    if (starts[i] != static_cast<int64_t>(i) * step) return std::nullopt;
  }
  return step;
}

/// Bags laid out as the rows of a matrix.
struct Bags {
  Value indices;
  OptionalValue weights;
  OptionalValue is_member;  // Unset if every place holds a member.
};

Bags even_bags(Value indices, OptionalValue weights, const Shape& shape) {
  return {reshape(indices, shape), weights ? OptionalValue(reshape(*weights, shape)) : std::nullopt, {}};
}

// The places after a bag's end read an entry that is added for them.
Bags uneven_bags(Value indices, OptionalValue weights, Value starts, Value ends) {
  const Dim longest =
      to_dim(reduce_max(pad_axis(ends - starts, 0, 0, 1, 1), {0}), {1, max(indices.size(0), 1).range().max});
  const Value places = unsqueeze(starts, {1}) + arange(longest);
  const Value is_member = places < unsqueeze(ends, {1});
  const Value positions = where(is_member, places, indices.size(0));
  const auto spread = [&](Value entries) { return op::Gather(pad_axis(entries, 0, 0, 1), positions); };
  return {spread(indices), weights ? OptionalValue(spread(*weights)) : std::nullopt, is_member};
}

Bags bags_of(Value indices, Value offsets, OptionalValue weights, bool include_last_offset) {
  indices = flatten(indices);
  if (weights) weights = flatten(*weights);
  const Dim total = indices.size(0);
  if (!include_last_offset) {
    const std::optional<Dim> step = even_step(offsets, total);
    if (step && *step != 0 && *step * offsets.size(0) == total)
      return even_bags(indices, weights, {offsets.size(0), *step});
  }
  Value bounds = cast(offsets, DType::kInt64);
  if (!include_last_offset) bounds = concat({bounds, sizes({total})}, 0);
  return uneven_bags(indices, weights, slice(bounds, 0, 0, -1), slice(bounds, 0, 1, INT64_MAX));
}

// An empty bag gives zeros.
Value reduce_bags(Value table, const Bags& bags, BagMode mode) {
  Value rows = op::Gather(table, bags.indices);
  if (bags.weights) rows = rows * unsqueeze(*bags.weights, {2});
  if (!bags.is_member) {
    return mode == BagMode::kSum    ? reduce_sum(rows, {1})
           : mode == BagMode::kMean ? reduce_mean(rows, {1})
                                    : reduce_max(rows, {1});
  }
  const Value is_member = unsqueeze(*bags.is_member, {2});
  const Value count = reduce_sum(cast(is_member, rows.dtype()), {1});
  if (mode == BagMode::kMax) return where(count > 0, reduce_max(where(is_member, rows, lowest(rows.dtype())), {1}), 0);
  const Value sum = reduce_sum(where(is_member, rows, 0), {1});
  return mode == BagMode::kMean ? sum / maximum(count, 1) : sum;
}

// The other three results serve the backward pass, and are not provided.
Values embedding_bag_padded(Value table, Value indices, Value offsets, Ignored /*scale_grad_by_freq*/, int64_t mode,
                            Ignored /*sparse*/, OptionalValue weights, bool include_last_offset,
                            std::optional<int64_t> padding) {
  require(mode >= 0 && mode <= static_cast<int64_t>(BagMode::kMax), "{} is not a mode of EmbeddingBag", mode);
  require(table.rank() == 2 && offsets.rank() == 1, "EmbeddingBag needs a matrix and a vector of offsets");
  Values results(4);
  if (offsets.known_empty()) {
    results[0] = zeros({0, table.size(1)}, table.dtype());
    return results;
  }
  Bags bags = bags_of(indices, offsets, weights, include_last_offset);
  if (padding) {
    const Value counts = not_equal(bags.indices, *padding < 0 ? table.size(0) + *padding : Dim(*padding));
    bags.is_member = bags.is_member ? *bags.is_member & counts : counts;
  }
  results[0] = reduce_bags(table, bags, static_cast<BagMode>(mode));
  return results;
}

Values embedding_bag(Value table, Value indices, Value offsets, Ignored scale_grad_by_freq, int64_t mode,
                     Ignored sparse, OptionalValue weights, bool include_last_offset) {
  return embedding_bag_padded(table, indices, offsets, scale_grad_by_freq, mode, sparse, weights, include_last_offset,
                              {});
}

// Here a negative padding index means none.
Values embedding_bag_kernel(Value table, Value indices, Value offsets, Ignored scale_grad_by_freq, int64_t mode,
                            Ignored sparse, OptionalValue weights, bool include_last_offset, int64_t padding) {
  return embedding_bag_padded(table, indices, offsets, scale_grad_by_freq, mode, sparse, weights, include_last_offset,
                              padding < 0 ? std::nullopt : std::optional(padding));
}

}  // namespace

void register_embeddings(Registry& r) {
  constexpr std::string_view kFirstOnly = "Only the first result is provided.";
  r.add("embedding", embedding).complex().layout(ResultLayout::kContiguous);
  r.add("embedding_renorm", embedding_renorm);
  r.add("embedding_bag", embedding_bag).limit(kFirstOnly);
  r.add("embedding_bag.padding_idx", embedding_bag_padded).limit(kFirstOnly);
  r.add("_embedding_bag _embedding_bag_forward_only", embedding_bag_kernel).limit(kFirstOnly);
}

}  // namespace pt2onnx::lower
