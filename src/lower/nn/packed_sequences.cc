// `torch.nn.utils.rnn`: batches of sequences of different lengths, padded or packed.

#include "lower/nn/packed_sequences.h"

#include "graph/graph.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {

namespace {

Value count_sequences(Value lengths, Dim longest) {
  return reduce_sum(cast(op::Less(arange_along(longest, 0, 2), lengths), DType::kInt64), {1});
}

/// The lengths that `count_sequences` was given, if it made these batch sizes.
Value lengths_behind(Value batch_sizes) {
  const Node* sum = producer(batch_sizes, Op::kReduceSum);
  const Node* flags = sum != nullptr ? producer(sum->input(0), Op::kCast) : nullptr;
  const Node* comparison = flags != nullptr ? producer(flags->input(0), Op::kLess) : nullptr;
  if (comparison == nullptr || comparison->input(1).rank() != 1 || comparison->input(1).dtype() != DType::kInt64) {
    return {};
  }
  const Value lengths = comparison->input(1);
  return count_sequences(lengths, batch_sizes.size(0)) == batch_sizes ? lengths : Value();
}

}  // namespace

Packing::Packing(Value batch_sizes, Dim batch)
    : batch_sizes_(batch_sizes),
      given_lengths_(lengths_behind(batch_sizes)),
      is_held_(given_lengths_ ? arange_along(batch_sizes.size(0), 0, 2) < given_lengths_
                              : arange(batch) < unsqueeze(batch_sizes, {1})) {}

Value Packing::lengths() const {
  return given_lengths_ ? given_lengths_ : reduce_sum(cast(is_held_, DType::kInt64), {0});
}

Value Packing::pack(Value padded) const {
  const Value rows = reshape(padded, join({is_held_.numel()}, subshape(padded.shape(), 2)));
  return op::Compress(rows, flatten(is_held_), {.axis = 0});
}

Value Packing::unpack(Value packed, double padding) const {
  // What was just packed is still there with its padding.
  if (const Node* packing = producer(packed, Op::kCompress);
      packing != nullptr && packing->input(1) == flatten(is_held_)) {
    const Value padded = reshape(packing->input(0), join(is_held_.shape(), subshape(packed.shape(), 1)));
    return where(unsqueeze(is_held_, iota(2, padded.rank())), padded, padding);
  }
  // The places that are not held read a row of padding, added at the end.
  const Value starts = op::CumSum(batch_sizes_, to_value(0), {.exclusive = 1});
  const Value rows = where(is_held_, unsqueeze(starts, {1}) + arange(is_held_.size(1)), packed.size(0));
  return op::Gather(pad_axis(packed, 0, 0, 1, padding), rows);
}

namespace {

Value time_major(Value x, bool batch_first) { return batch_first ? swap_axes(x, 0, 1) : x; }

// The lengths are in descending order.
Values pack_padded_sequence(Value input, Value lengths, bool batch_first) {
  const Value x = time_major(input, batch_first);
  lengths = assume_shape(cast(lengths, DType::kInt64), {x.size(1)});
  const Dim longest = to_dim(select(lengths, 0, 0), {.min = 1});
  const Value batch_sizes = count_sequences(lengths, longest);
  const Value used = assume_shape(slice(x, 0, 0, longest), with_size(x.shape(), 0, longest));
  return {Packing(batch_sizes, x.size(1)).pack(used), batch_sizes};
}

Values pad_packed_sequence(Value data, Value batch_sizes, bool batch_first, double padding, Dim total_length) {
  const Packing packing(batch_sizes, to_dim(select(batch_sizes, 0, 0), {.min = 1}));
  const Value padded = packing.unpack(data, padding);
  const Value lengthened = pad_axis(padded, 0, 0, max(total_length - padded.size(0), 0), padding);
  return {time_major(lengthened, batch_first), packing.lengths()};
}

Value pad_sequence(Values sequences, bool batch_first, double padding, std::string_view side) {
  require(!sequences.empty(), "there are no sequences to pad");
  require(side == "left" || side == "right", "the padding's side must be `left` or `right`, but it is `{}`", side);
  Dim longest = sequences[0].size(0);
  for (const Value sequence : sequences) longest = max(longest, sequence.size(0));
  for (Value& sequence : sequences) {
    const Dim missing = longest - sequence.size(0);
    const Dim before = side == "left" ? missing : 0;
    sequence = pad_axis(cast(sequence, sequences[0].dtype()), 0, before, missing - before, padding);
  }
  return stack(sequences, batch_first ? 0 : 1);
}

}  // namespace

void register_packed_sequences(Registry& r) {
  r.add("_pack_padded_sequence", pack_padded_sequence);
  r.add("_pad_packed_sequence", pad_packed_sequence).layout(ResultLayout::kOwn);
  r.add("pad_sequence", pad_sequence);
}

}  // namespace pt2onnx::lower
