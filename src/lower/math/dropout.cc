// Dropout, which does nothing outside training.

#include <cmath>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/random.h"

namespace pt2onnx::lower::math {
namespace {

Value random_keep(const Shape& shape, double probability) {
  require(probability >= 0 && probability <= 1, "a dropout probability of {} is not between 0 and 1", probability);
  return random_uniform(shape) >= probability;
}

Value rescale_kept(Value x, Value keep, double probability) {
  return x * (cast(keep, x.dtype()) * (probability == 1 ? 0 : 1 / (1 - probability)));
}

/// Dropped elements become SELU's lower limit, and an affine map restores mean 0 and variance 1.
Value saturate_dropped(Value x, Value keep, double probability) {
  if (probability == 1) return x * 0;
  const op::SeluAttributes selu;
  const double limit = selu.alpha * selu.gamma;
  const double scale = 1 / std::sqrt((limit * limit * probability + 1) * (1 - probability));
  return (where(keep, x, -limit) + limit * probability) * scale;
}

template <auto kApply, bool kWholeChannels>
Value dropout(Value x, double probability, bool training) {
  if (!training || probability == 0) return x;
  Shape shape = x.shape();
  if (kWholeChannels) {
    for (size_t axis = 2; axis < shape.size(); ++axis) shape[axis] = 1;
  }
  return kApply(x, random_keep(shape, probability), probability);
}

Values native_dropout(Value x, double probability, std::optional<bool> training) {
  if (!training.value_or(true)) return {x, ones(x.shape(), DType::kBool)};
  const Value keep = random_keep(x.shape(), probability);
  return {rescale_kept(x, keep, probability), keep};
}

}  // namespace

void register_dropout(Registry& r) {
  r.add("dropout", dropout<rescale_kept, false>).complex().view(Viewing::kDropout);
  r.add("feature_dropout", dropout<rescale_kept, true>).complex().view(Viewing::kDropout);
  r.add("alpha_dropout", dropout<saturate_dropped, false>).view(Viewing::kDropout);
  r.add("feature_alpha_dropout", dropout<saturate_dropped, true>).view(Viewing::kDropout);
  r.add("native_dropout", native_dropout);
}

}  // namespace pt2onnx::lower::math
