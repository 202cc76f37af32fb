// Operators that cut a tensor into a list. Where the count is only known at run time, the list is a sequence.

#include "lower/shape/splits.h"

#include "graph/checks/checks.h"
#include "graph/graph.h"
#include "lower/lowering.h"
#include "lower/shape/shape.h"
#include "lower/shape/slices.h"

namespace pt2onnx::lower {
namespace {

/// Given one length alone, ONNX would cut an empty axis into no pieces, where PyTorch gives empty ones.
Value even_lengths(Dim size, Dim length, Dim count) { return minimum(size - arange(count) * length, length); }

/// The `length` for which `even_lengths` gave these, if it did.
std::optional<Dim> common_length(Value lengths, Dim size) {
  const Node* node = producer(lengths, Op::kMin);
  if (node == nullptr) return std::nullopt;
  for (const Value input : node->inputs) {
    if (input.rank() == 0 && even_lengths(size, to_dim(input), lengths.size(0)) == lengths) return to_dim(input);
  }
  return std::nullopt;
}

}  // namespace

Value sequence_item(Value sequence, Dim position) {
  if (const Node* node = producer(sequence, Op::kSplitToSequence)) {
    const Value x = node->input(0);
    const Value lengths = node->input(1);
    const int64_t axis = node->get_int("axis");
    if (!lengths && node->get_int("keepdims") == 0) return select(x, axis, position);
    if (const std::optional<Dim> length = lengths ? common_length(lengths, x.size(axis)) : std::nullopt) {
      const Dim start = wrap_position(position, lengths.size(0)) * *length;
      return slice(x, axis, start, start + *length);
    }
  }
  return op::SequenceAt(sequence, to_value(position));
}

namespace {

/// More pieces than this stay a sequence, rather than a node each.
constexpr int64_t kMostPieces = 1 << 16;

/// The number of pieces, if it is known or the capture fixed it.
std::optional<int64_t> fixed_count(Dim count) {
  if (count.is_static() && count.value() <= kMostPieces) return count.value();
  int64_t recorded = 0;
  while (recorded_result(recorded) != nullptr) ++recorded;
  if (recorded == 0) return std::nullopt;
  check(Condition::equal(count, recorded));
  return recorded;
}

Values split_lengths(Value x, const Shape& lengths, int64_t axis) {
  require(x.rank() > 0, "a tensor of rank 0 cannot be split");
  return lengths.empty() ? Values() : split(x, axis, lengths);
}

/// Pieces of one length, but for the last.
Operand split_evenly(Value x, int64_t axis, Dim length, Dim count) {
  const std::optional<int64_t> pieces = fixed_count(count);
  if (!pieces) return op::SplitToSequence(x, even_lengths(x.size(axis), length, count), {.axis = axis});
  Shape lengths(*pieces - 1, length);
  lengths.push_back(x.size(axis) - length * (*pieces - 1));
  return split_lengths(x, lengths, axis);
}

Operand split_by_length(Value x, Dim length, int64_t axis) {
  require(!known_lt(length, 0), "the length of a piece cannot be {}", length);
  return split_evenly(x, axis, length, max(ceil_div(x.size(axis), max(length, 1)), 1));
}

/// PyTorch rounds the length up, and so may give fewer pieces than were asked for.
Operand chunk(Value x, Dim chunks, int64_t axis) {
  require(!known_le(chunks, 0), "the number of chunks must be positive, not {}", chunks);
  const Dim size = x.size(axis);
  const Dim length = ceil_div(size, chunks);
  const bool is_full = length * chunks == size || known_lt((chunks - 1) * (chunks - 1), size);
  const Dim if_empty = chunks * (1 - min(size, 1));
  return split_evenly(x, axis, length, is_full ? chunks : ceil_div(size, max(length, 1)) + if_empty);
}

Operand unbind(Value x, int64_t axis) {
  require(x.rank() > 0, "a tensor of rank 0 cannot be unbound");
  const std::optional<int64_t> count = fixed_count(x.size(axis));
  if (!count) return op::SplitToSequence(x, {}, {.axis = axis, .keepdims = 0});
  Values items;
  for (int64_t i = 0; i < *count; ++i) items.push_back(select(x, axis, i));
  return items;
}

/// The first sections are longer by one, if the axis does not divide.
Operand split_sections(Value x, Dim sections, int64_t axis) {
  require(!known_le(sections, 0), "the number of sections must be positive, not {}", sections);
  const Dim size = x.size(axis);
  const std::optional<int64_t> count = fixed_count(sections);
  if (!count) return op::SplitToSequence(x, (size + sections - 1 - arange(sections)) / sections, {.axis = axis});
  Shape lengths;
  for (int64_t i = 0; i < *count; ++i) lengths.push_back(floor_div(size + (*count - 1 - i), *count));
  return split_lengths(x, lengths, axis);
}

Values split_at(Value x, const Shape& cuts, int64_t axis) {
  Values pieces;
  Dim start = 0;
  for (const Dim end : join(cuts, {INT64_MAX})) {
    pieces.push_back(slice(x, axis, start, end));
    start = end;
  }
  return pieces;
}

Operand split_by_tensor(Value x, Value cuts, int64_t axis) {
  if (cuts.rank() == 0) return split_sections(x, to_dim(cuts, {.min = 1}), axis);
  return split_at(x, to_dims(cuts), axis);
}

int64_t horizontal_axis(Value x) { return x.rank() == 1 ? 0 : 1; }

}  // namespace

void register_splits(Registry& r) {
  r.add("split split.sizes split_with_sizes unsafe_split_with_sizes", split_lengths).complex().view(Viewing::kPieces);
  r.add("split.Tensor unsafe_split.Tensor", split_by_length).complex().view(Viewing::kPieces);
  r.add("chunk unsafe_chunk", chunk).complex().view(Viewing::kPieces);
  r.add("unbind.int", unbind).complex().view(Viewing::kPieces);

  r.add("tensor_split.sections", split_sections).complex().view(Viewing::kPieces);
  r.add("tensor_split.indices", split_at).complex().view(Viewing::kPieces);
  r.add("tensor_split.tensor_indices_or_sections", split_by_tensor).complex().view(Viewing::kPieces);
  r.add("vsplit.int", [](Value x, Dim sections) { return split_sections(x, sections, 0); })
      .complex()
      .view(Viewing::kPieces);
  r.add("hsplit.int", [](Value x, Dim sections) { return split_sections(x, sections, horizontal_axis(x)); })
      .complex()
      .view(Viewing::kPieces);
  r.add("dsplit.int", [](Value x, Dim sections) { return split_sections(x, sections, 2); })
      .complex()
      .view(Viewing::kPieces);
  r.add("vsplit.array", [](Value x, const Shape& cuts) { return split_at(x, cuts, 0); })
      .complex()
      .view(Viewing::kPieces);
  r.add("hsplit.array", [](Value x, const Shape& cuts) { return split_at(x, cuts, horizontal_axis(x)); })
      .complex()
      .view(Viewing::kPieces);
  r.add("dsplit.array", [](Value x, const Shape& cuts) { return split_at(x, cuts, 2); })
      .complex()
      .view(Viewing::kPieces);
}

}  // namespace pt2onnx::lower
