// Connectionist temporal classification: the forward algorithm over the labels with blanks around them.

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/losses.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"
#include "lower/math/scan.h"

namespace pt2onnx::lower::math {
namespace {

Value as_lengths(const Operand& lengths) {
  if (lengths.kind() == Operand::Kind::kList) return sizes(unpacked<Shape>(lengths));
  return flatten(cast(lengths.value(), DType::kInt64));
}

/// A row of labels for each sample, padded with blanks. The targets are such rows, or all labels in one line.
Value label_rows(Value targets, Value lengths, int64_t blank) {
  targets = cast(targets, DType::kInt64);
  const Value column = unsqueeze(lengths, {1});
  const Value places = arange(targets.rank() == 2 ? targets.size(1) : to_dim(reduce_max(lengths, {0}), {.min = 0}));
  if (targets.rank() == 1)
    targets = op::Gather(targets, where(places < column, cumsum(column, 0) - column + places, 0));
  return where(places < column, targets, blank);
}

/// Each row moved towards its end.
Value delayed(Value rows, int64_t by, const Scalar& fill) {
  return slice(pad_axis(rows, 1, by, 0, fill), 1, 0, rows.size(1));
}

/// The negative log-likelihood of each sample.
Value forward_pass(Value log_probs, Value labels, Value input_lengths, Value target_lengths, int64_t blank) {
  const Shape pairs_shape = with_size(labels.shape(), 1, 2 * labels.size(1));
  const Value states = pad_axis(reshape(stack({full_like(labels, blank), labels}, 2), pairs_shape), 1, 0, 1, blank);
  const Value may_skip = not_equal(states, delayed(states, 2, blank));
  const Value start = where(arange(states.size(1)) < 1, 0, full(states.shape(), -kInfinity, log_probs.dtype()));
  const Values run = loop(log_probs.size(0), {}, {start}, [&](Dim time, const Values& carried) {
    const Value now = carried[0];
    const Value ways =
        stack({now, delayed(now, 1, -kInfinity), where(may_skip, delayed(now, 2, -kInfinity), -kInfinity)}, 0);
    const Value next = logsumexp(ways, {0}) + op::GatherElements(select(log_probs, 0, time), states, {.axis = 1});
    return LoopStep{.carried = {where(unsqueeze(input_lengths, {1}) > time, next, now)}};
  });
  // A path ends on the last label, or on the blank after it.
  const Value last = unsqueeze(target_lengths * 2, {1});
  const Value ends = op::GatherElements(pad_axis(run[0], 1, 1, 0, -kInfinity), last + ints({0, 1}), {.axis = 1});
  return -logsumexp(ends, {1});
}

Value ctc_loss(Value log_probs, Value targets, const Operand& input_lengths, const Operand& target_lengths,
               int64_t blank, int64_t reduction, bool zero_infinity) {
  const bool is_batched = log_probs.rank() == 3;
  const Value lengths = as_lengths(target_lengths);
  Value losses = forward_pass(is_batched ? log_probs : unsqueeze(log_probs, {1}), label_rows(targets, lengths, blank),
                              as_lengths(input_lengths), lengths, blank);
  if (zero_infinity) losses = where(equal(losses, kInfinity), 0, losses);
  if (reduction == kMeanReduction) losses = losses / cast(maximum(lengths, 1), losses.dtype());
  return reduce_loss(is_batched ? losses : reshape(losses, {}), reduction, log_probs.dtype());
}

}  // namespace

void register_ctc_loss(Registry& r) { r.add("ctc_loss.IntList ctc_loss.Tensor", ctc_loss); }

}  // namespace pt2onnx::lower::math
