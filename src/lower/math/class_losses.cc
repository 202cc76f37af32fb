// Losses over scores for classes, which lie on axis 1, or on the only axis.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/losses.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

using Weight = std::optional<Value>;

int64_t class_axis(Value scores) { return scores.rank() > 1 ? 1 : 0; }

Value score_of(Value scores, Value classes) {
  const int64_t axis = class_axis(scores);
  return squeeze(op::GatherElements(scores, unsqueeze(classes, {axis}), {.axis = axis}), {axis});
}

Value weighted_by_class(Value scores, Weight weight) {
  if (!weight) return scores;
  const Shape along_classes = with_size(Shape(scores.rank() - class_axis(scores), 1), 0, weight->numel());
  return scores * reshape(cast(*weight, scores.dtype()), along_classes);
}

/// Class indices, of which some may be ignored.
class Targets {
 public:
  Targets(Value scores, Value target, Weight weight, Dim ignore_index) : dtype_(scores.dtype()) {
    target = cast(scores.rank() == 1 ? reshape(target, {}) : target, DType::kInt64);
    is_ignored_ = equal(target, ignore_index);
    classes_ = where(is_ignored_, 0, target);
    if (weight) weights_ = op::Gather(widen(*weight), classes_);
  }

  /// The weighted negative score of each target.
  Value losses(Value scores) const {
    const Value chosen = -widen(score_of(scores, classes_));
    return weights_ ? chosen * weights_ : chosen;
  }

  Value total_weight() const {
    const Value counted = weights_ ? where(is_ignored_, 0, weights_) : cast(~is_ignored_, computation_dtype(dtype_));
    return reduce_sum(counted, all_axes(counted));
  }

  Value reduce(Value losses, int64_t reduction) const {
    losses = where(is_ignored_, 0, losses);
    if (reduction != kMeanReduction) return reduce_loss(losses, reduction, dtype_);
    return cast(reduce_sum(losses, all_axes(losses)) / total_weight(), dtype_);
  }

 private:
  DType dtype_;
  Value is_ignored_;
  Value classes_;
  Value weights_;
};

Values nll_loss_and_weight(Value scores, Value target, Weight weight, int64_t reduction, Dim ignore_index) {
  const Targets targets(scores, target, weight, ignore_index);
  const bool is_unreduced = reduction == kNoReduction && scores.rank() > 1;
  return {targets.reduce(targets.losses(scores), reduction),
          is_unreduced ? zeros({}, scores.dtype()) : cast(targets.total_weight(), scores.dtype())};
}

Value nll_loss(Value scores, Value target, Weight weight, int64_t reduction, Dim ignore_index) {
  return nll_loss_and_weight(scores, target, weight, reduction, ignore_index)[0];
}

Value cross_entropy(Value logits, Value target, Weight weight, int64_t reduction, Dim ignore_index, double smoothing) {
  const int64_t axis = class_axis(logits);
  const Value scores = op::LogSoftmax(widen(logits), {.axis = axis});
  const Value share = Scalar(smoothing).as(scores.dtype()) / scores.size(axis);
  if (is_floating(target.dtype())) {
    Value probabilities = cast(target, scores.dtype());
    if (smoothing != 0) probabilities = probabilities * (1 - smoothing) + share;
    return reduce_loss(-reduce_sum(weighted_by_class(scores, weight) * probabilities, {axis}), reduction,
                       promote_types(logits.dtype(), target.dtype()));
  }
  const Targets targets(logits, target, weight, ignore_index);
  Value losses = targets.losses(scores);
  if (smoothing != 0) losses = losses * (1 - smoothing) - reduce_sum(weighted_by_class(scores, weight), {axis}) * share;
  return targets.reduce(losses, reduction);
}

Value multi_margin_loss(Value x, Value target, double p, const Scalar& margin, Weight weight, int64_t reduction) {
  const Value scores = at_least_1d(widen(x));
  const Value classes = reshape(target, without(scores.shape(), -1));
  const Value shortfalls = power(op::Relu(margin - unsqueeze(score_of(scores, classes), {-1}) + scores), p);
  Value losses = mean(where(equal(arange(scores.size(-1)), unsqueeze(classes, {-1})), 0, shortfalls), {-1});
  if (weight) losses = losses * op::Gather(at_least_1d(widen(*weight)), classes);
  const Value result = reduce_loss(reshape_like(losses, target), reduction, x.dtype());
  if (recorded_result() != nullptr && std::ssize(recorded_result()->shape) != result.rank()) {
    throw Error(kUnsupportedUse, "torch.export records a wrong shape for the unreduced loss of a single sample")
        .help("give the input and the target a batch axis");
  }
  return result;
}

/// The loss, and which classes are targets. A row's targets end at its first negative one.
Values multilabel_margin_loss(Value x, Value target, int64_t reduction) {
  const Value scores = at_least_1d(widen(x));
  const Value listed = at_least_1d(target);
  const Value counts = equal(op::CumSum(cast(listed < 0, DType::kInt64), to_value(listed.rank() - 1)), 0);
  // In what follows, axis -2 goes over the listed targets and axis -1 over the classes.
  const Value is_target = any(equal(unsqueeze(where(counts, listed, -1), {-1}), arange(scores.size(-1))), {-2}, true);
  const Value target_scores = op::GatherElements(scores, where(counts, listed, 0), {.axis = -1});
  const Value shortfalls = op::Relu(1 - unsqueeze(target_scores, {-1}) + unsqueeze(scores, {-2}));
  const Value losses = reduce_sum(where(unsqueeze(counts, {-1}) & ~is_target, shortfalls, 0), {-2, -1});
  return {reduce_loss(losses / scores.size(-1), reduction, x.dtype()),
          cast(reshape_like(is_target, target), x.dtype())};
}

}  // namespace

void register_class_losses(Registry& r) {
  r.add("nll_loss nll_loss2d nll_loss_nd", nll_loss);
  r.add("nll_loss_forward nll_loss2d_forward", nll_loss_and_weight);
  r.add("cross_entropy_loss", cross_entropy);
  r.add("multi_margin_loss", multi_margin_loss);
  r.add("multilabel_margin_loss_forward", multilabel_margin_loss);
  r.add("multilabel_margin_loss",
        [](Value x, Value target, int64_t reduction) { return multilabel_margin_loss(x, target, reduction)[0]; });
}

}  // namespace pt2onnx::lower::math
