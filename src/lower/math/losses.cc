// Losses that compare an input with a target element by element, or vector by vector.

#include "lower/math/losses.h"

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

using Weight = std::optional<Value>;

Value weighted(Value losses, Weight weight) { return weight ? losses * cast(*weight, losses.dtype()) : losses; }

Value hinge(Value x) { return is_floating(x.dtype()) ? op::Relu(x) : maximum(x, 0); }

Value l1_loss(Value x, Value target, int64_t reduction) {
  return reduce_loss(abs(x - target), reduction, component_dtype(x.dtype()));
}

Value mse_loss(Value x, Value target, int64_t reduction) {
  const Value error = widen(x) - widen(target);
  return reduce_loss(error * error, reduction, x.dtype());
}

Value huber(Value x, Value target, double delta) {
  const Value error = op::Abs(widen(x) - widen(target));
  const Value quadratic_part = clip(error, 0, delta);
  return quadratic_part * (error - quadratic_part * 0.5);
}

Value huber_loss(Value x, Value target, int64_t reduction, double delta) {
  return reduce_loss(huber(x, target, delta), reduction, x.dtype());
}

Value smooth_l1_loss(Value x, Value target, int64_t reduction, double beta) {
  return beta == 0 ? l1_loss(x, target, reduction) : reduce_loss(huber(x, target, beta) / beta, reduction, x.dtype());
}

Value binary_cross_entropy(Value x, Value target, Weight weight, int64_t reduction) {
  constexpr double kLeastLogarithm = -100;
  const Value p = widen(x);
  const Value y = widen(reshape_like(target, x));
  const Value losses = (y - 1) * maximum(log1p(-p), kLeastLogarithm) - y * maximum(op::Log(p), kLeastLogarithm);
  return reduce_loss(weighted(losses, weight), reduction, x.dtype());
}

Value binary_cross_entropy_with_logits(Value x, Value target, Weight weight, Weight positive_weight,
                                       int64_t reduction) {
  const Value logits = widen(x);
  const Value y = cast(target, logits.dtype());
  Value log_p = log_sigmoid(logits);
  if (positive_weight) log_p = log_p * ((cast(*positive_weight, y.dtype()) - 1) * y + 1);
  return reduce_loss(weighted((1 - y) * logits - log_p, weight), reduction, target.dtype());
}

Value soft_margin_loss(Value x, Value target, int64_t reduction) {
  const Value logits = widen(x);
  return reduce_loss(op::Softplus(-logits * cast(target, logits.dtype())), reduction, x.dtype());
}

Value kl_div(Value x, Value target, int64_t reduction, bool log_target) {
  const Value y = widen(target);
  return reduce_loss(log_target ? op::Exp(y) * (y - widen(x)) : xlogy(y, y) - y * widen(x), reduction, x.dtype());
}

Value poisson_nll_loss(Value x, Value target, bool log_input, bool with_stirling, double eps, int64_t reduction) {
  const Value rate = widen(x);
  const Value y = widen(target);
  Value losses = log_input ? op::Exp(rate) - y * rate : rate - y * op::Log(rate + eps);
  if (with_stirling) losses = losses + where(y <= 1, 0, y * op::Log(y) - y + op::Log(y * (2 * kPi)) * 0.5);
  return reduce_loss(losses, reduction, x.dtype());
}

Value hinge_embedding_loss(Value x, Value target, double margin, int64_t reduction) {
  const Value y = to_inexact(target);
  return reduce_loss(where(equal(y, 1), 0, hinge(margin - x)) + where(equal(y, -1), 0, x), reduction, x.dtype());
}

Value margin_ranking_loss(Value a, Value b, Value target, double margin, int64_t reduction) {
  const Value shortfall = to_inexact(-(target * (a - b)));  // Integers wrap first.
  return reduce_loss(hinge(shortfall + margin), reduction, shortfall.dtype());
}

Value cosine_embedding_loss(Value a, Value b, Value target, double margin, int64_t reduction) {
  constexpr double kEpsilon = 1e-12;
  const auto dot = [](Value u, Value v) { return reduce_sum(widen(u) * widen(v), {-1}); };
  const Value cosine = dot(a, b) / op::Sqrt((dot(a, a) + kEpsilon) * (dot(b, b) + kEpsilon));
  const Value y = to_inexact(target);
  return reduce_loss(where(equal(y, 1), 1 - cosine, where(equal(y, -1), hinge(cosine - margin), 0)), reduction,
                     a.dtype());
}

Value triplet_margin_loss(Value anchor, Value positive, Value negative, double margin, double p, double eps, bool swap,
                          int64_t reduction) {
  const auto distance = [&](Value a, Value b) { return call("pairwise_distance", {a, b, p, eps}).value(); };
  Value apart = distance(anchor, negative);
  if (swap) apart = minimum(apart, distance(positive, negative));
  return reduce_loss(hinge(margin + distance(anchor, positive) - apart), reduction, apart.dtype());
}

}  // namespace

Value reduce_loss(Value losses, int64_t reduction, DType dtype) {
  require(reduction >= kNoReduction && reduction <= kSumReduction, "a loss has no reduction {}", reduction);
  if (reduction == kNoReduction) return cast(losses, dtype);
  const Ints axes = all_axes(losses);
  if (reduction == kMeanReduction) return cast(mean(losses, axes), dtype);
  return cast(reduce_sum(losses, axes), is_integer(dtype) ? DType::kInt64 : dtype);
}

void register_losses(Registry& r) {
  constexpr Promote kFloat = Promote::kFloat;
  r.add("l1_loss", l1_loss).promote(Promote::kCommon).complex();
  r.add("mse_loss", mse_loss).promote(kFloat);
  r.add("huber_loss", huber_loss).promote(kFloat);
  r.add("smooth_l1_loss", smooth_l1_loss).promote(kFloat);
  r.add("binary_cross_entropy", binary_cross_entropy);
  r.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits);
  r.add("soft_margin_loss", soft_margin_loss);
  r.add("kl_div", kl_div).promote(kFloat);
  r.add("poisson_nll_loss", poisson_nll_loss).promote(kFloat);
  r.add("hinge_embedding_loss", hinge_embedding_loss).promote(kFloat, {"target"});
  r.add("margin_ranking_loss", margin_ranking_loss).promote(Promote::kCommon);
  r.add("cosine_embedding_loss", cosine_embedding_loss).promote(kFloat, {"target"});
  r.add("triplet_margin_loss", triplet_margin_loss).promote(Promote::kCommon).complex();
}

}  // namespace pt2onnx::lower::math
