// Batch, instance, group, layer, RMS and weight normalisation.

#include <limits>

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

/// A layer's input, scale and shift in one dtype. PyTorch allows float32 parameters beside a narrower input.
struct Affine {
  Affine(Value input, const Shape& shape, OptionalValue weight, OptionalValue bias, OptionalValue statistic = {}) {
    require(is_floating(input.dtype()), "cannot normalise a tensor of {}", input.dtype());
    DType dtype = input.dtype();
    for (const OptionalValue& parameter : {weight, bias, statistic}) {
      if (parameter) dtype = promote_types(dtype, parameter->dtype());
    }
    x = cast(input, dtype);
    scale = weight ? cast(*weight, dtype) : ones(shape, dtype);
    shift = bias ? cast(*bias, dtype) : zeros(shape, dtype);
  }

  Value x;
  Value scale;
  Value shift;
};

/// The mean and the biased variance over some axes, which are kept.
struct Moments {
  Moments(Value input, const Ints& axes) {
    const Value x = cast(input, computation_dtype(input.dtype()));
    mean = reduce_mean(x, axes, true);
    centered = x - mean;
    variance = reduce_mean(centered * centered, axes, true);
  }
  Value inverse_deviation(double eps) const { return op::Reciprocal(op::Sqrt(variance + eps)); }

  Value mean;
  Value centered;
  Value variance;
};

Shape channels_of(Value x) {
  require(x.rank() >= 2, "expected a batch with channels, but the input has shape {}", x.shape());
  return {x.size(1)};
}

Moments batch_moments(Value x) {
  Ints axes = all_axes(x);
  std::erase(axes, 1);
  return {x, axes};
}

Value normalize_by_running(Value input, OptionalValue weight, OptionalValue bias, OptionalValue mean,
                           OptionalValue variance, double eps) {
  require(mean && variance, "normalising in evaluation mode needs a running mean and variance");
  const Affine a(input, channels_of(input), weight, bias, mean);
  if (input.known_empty()) return input;
  const DType dtype = a.x.dtype();
  const Value y =
      op::BatchNormalization(a.x, a.scale, a.shift, cast(*mean, dtype), cast(*variance, dtype), {.epsilon = eps});
  return cast(y, input.dtype());
}

// The result, then the batch's mean and inverse deviation, which are empty in evaluation mode.
Values native_batch_norm(Value input, OptionalValue weight, OptionalValue bias, OptionalValue running_mean,
                         OptionalValue running_variance, bool training, Ignored /*momentum*/, double eps) {
  const Affine a(input, channels_of(input), weight, bias, running_mean);
  const DType dtype = a.x.dtype();
  if (!training) {
    const Value none = zeros({0}, dtype);
    return {normalize_by_running(input, weight, bias, running_mean, running_variance, eps), none, none};
  }
  const Moments moments = batch_moments(a.x);
  const Value inverse = moments.inverse_deviation(eps);
  const auto per_channel = [&](Value v) { return along_channels(cast(v, inverse.dtype()), input.rank()); };
  Value y = moments.centered * (weight ? inverse * per_channel(a.scale) : inverse);
  if (bias) y = y + per_channel(a.shift);
  return {input.known_empty() ? input : cast(y, input.dtype()), cast(flatten(moments.mean), dtype),
          cast(flatten(inverse), dtype)};
}

Values updated_statistics(Value x, Value running_mean, Value running_variance, double momentum) {
  const Moments moments = batch_moments(x);
  const Value count = Scalar(product(without(x.shape(), 1))).as(moments.mean.dtype());
  const auto blend = [&](Value running, Value current) {
    return cast(cast(running, current.dtype()) * (1 - momentum) + flatten(current) * momentum, running.dtype());
  };
  return {blend(running_mean, moments.mean), blend(running_variance, moments.variance * (count / (count - 1)))};
}

Values batch_norm_functional(Value x, OptionalValue weight, OptionalValue bias, Value mean, Value variance,
                             bool training, double momentum, double eps) {
  const Values y = native_batch_norm(x, weight, bias, mean, variance, training, {}, eps);
  const Values running = training ? updated_statistics(x, mean, variance, momentum) : Values{mean, variance};
  return {y[0], y[1], y[2], running[0], running[1]};
}

Values with_reserve(Values results) {
  results.insert(results.begin() + 3, zeros({0}, DType::kUInt8));  // cuDNN's scratch space.
  return results;
}

Value batch_norm(Value x, OptionalValue weight, OptionalValue bias, OptionalValue mean, OptionalValue variance,
                 bool training, Ignored momentum, double eps, Ignored /*cudnn_enabled*/) {
  return x.known_empty() ? x : native_batch_norm(x, weight, bias, mean, variance, training, momentum, eps)[0];
}

Values batch_norm_no_stats(Value x, OptionalValue weight, OptionalValue bias, bool training, Ignored momentum,
                           double eps) {
  return native_batch_norm(x, weight, bias, {}, {}, training, momentum, eps);
}

Values batch_norm_no_training(Value x, OptionalValue weight, OptionalValue bias, OptionalValue mean,
                              OptionalValue variance, Ignored momentum, double eps) {
  return native_batch_norm(x, weight, bias, mean, variance, false, momentum, eps);
}

template <bool kTraining>
Values batch_norm_with_reserve(Value x, OptionalValue weight, OptionalValue bias, OptionalValue mean,
                               OptionalValue variance, Ignored momentum, double eps) {
  return with_reserve(native_batch_norm(x, weight, bias, mean, variance, kTraining, momentum, eps));
}

Values batch_norm_with_update_functional(Value x, OptionalValue weight, OptionalValue bias, Value mean, Value variance,
                                         double momentum, double eps) {
  return with_reserve(batch_norm_functional(x, weight, bias, mean, variance, true, momentum, eps));
}

Value instance_norm(Value input, OptionalValue weight, OptionalValue bias, OptionalValue mean, OptionalValue variance,
                    bool use_input_stats, Ignored /*momentum*/, double eps, Ignored /*cudnn_enabled*/) {
  if (!use_input_stats) return normalize_by_running(input, weight, bias, mean, variance, eps);
  const Affine a(input, channels_of(input), weight, bias);
  if (input.known_empty()) return input;
  return cast(op::InstanceNormalization(a.x, a.scale, a.shift, {.epsilon = eps}), input.dtype());
}

Value group_norm(Value input, int64_t groups, OptionalValue weight, OptionalValue bias, double eps,
                 Ignored /*cudnn_enabled*/) {
  const Affine a(input, channels_of(input), weight, bias);
  require(groups > 0 && !known_ne(mod(input.size(1), groups), 0), "cannot divide {} channels into {} groups",
          input.size(1), groups);
  if (input.known_empty()) return input;
  return cast(op::GroupNormalization(a.x, a.scale, a.shift, {.epsilon = eps, .num_groups = groups}), input.dtype());
}

Values native_group_norm(Value input, OptionalValue weight, OptionalValue bias, Dim batch, Dim channels, Dim plane,
                         int64_t groups, double eps) {
  const Value y = group_norm(input, groups, weight, bias, eps, {});
  const Value x = Affine(input, {channels}, weight, bias).x;
  const Moments moments(reshape(x, {batch, groups, floor_div(channels, groups) * plane}), {2});
  return {y, cast(squeeze(moments.mean, {2}), x.dtype()),
          cast(squeeze(moments.inverse_deviation(eps), {2}), x.dtype())};
}

Ints trailing_axes(Value x, const Shape& shape) {
  const int64_t first = x.rank() - std::ssize(shape);
  bool fits = !shape.empty() && first >= 0;
  for (size_t i = 0; fits && i < shape.size(); ++i) fits = !known_ne(x.size(first + static_cast<int64_t>(i)), shape[i]);
  require(fits, "cannot normalise a tensor of shape {} over last axes of shape {}", x.shape(), shape);
  return iota(first, x.rank());
}

Value layer_norm(Value input, const Shape& shape, OptionalValue weight, OptionalValue bias, double eps,
                 Ignored /*cudnn_enable*/) {
  const int64_t axis = trailing_axes(input, shape)[0];
  const Affine a(input, shape, weight, bias);
  if (input.known_empty()) return input;
  return cast(op::LayerNormalization(a.x, a.scale, bias ? a.shift : Value(), {.axis = axis, .epsilon = eps}),
              input.dtype());
}

Values native_layer_norm(Value input, const Shape& shape, OptionalValue weight, OptionalValue bias, double eps) {
  const Value y = layer_norm(input, shape, weight, bias, eps, {});
  const Value x = Affine(input, shape, weight, bias).x;
  const Moments moments(x, trailing_axes(x, shape));
  const Value mean = product(shape) == 0 ? full_like(moments.mean, 0) : moments.mean;
  return {y, cast(mean, x.dtype()), cast(moments.inverse_deviation(eps), x.dtype())};
}

double rms_epsilon(Value x, std::optional<double> eps) {
  return eps.value_or(x.dtype() == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                   : std::numeric_limits<float>::epsilon());
}

Value rms_norm(Value input, const Shape& shape, OptionalValue weight, std::optional<double> eps) {
  const int64_t axis = trailing_axes(input, shape)[0];
  const Affine a(input, shape, weight, {});
  if (input.known_empty()) return input;
  return cast(op::RMSNormalization(a.x, a.scale, {.axis = axis, .epsilon = rms_epsilon(input, eps)}), input.dtype());
}

Values fused_rms_norm(Value input, const Shape& shape, OptionalValue weight, std::optional<double> eps) {
  const Value x = cast(input, computation_dtype(input.dtype()));
  const Value mean_square = reduce_mean(x * x, trailing_axes(x, shape), true);
  return {rms_norm(input, shape, weight, eps), op::Reciprocal(op::Sqrt(mean_square + rms_epsilon(x, eps)))};
}

// An axis of -1 stands for none: the norm of the whole tensor.
Value norm_except_dim(Value v, int64_t power, int64_t axis) {
  Ints axes = all_axes(v);
  if (axis != -1) std::erase(axes, wrap_axis(axis, v.rank()));
  if (axes.empty()) return power == 0 ? cast(not_equal(v, 0), v.dtype()) : op::Abs(v);
  return call("linalg_vector_norm", {v, power, axes, axis != -1}).value();
}

Value weight_norm(Value v, Value g, int64_t axis) { return v * (g / norm_except_dim(v, 2, axis)); }

Values weight_norm_interface(Value v, Value g, int64_t axis) {
  const Value norm = norm_except_dim(cast(v, computation_dtype(v.dtype())), 2, axis);
  return {weight_norm(v, g, axis), reshape_like(norm, g)};
}

}  // namespace

void register_normalization(Registry& r) {
  r.add("batch_norm", batch_norm);
  r.add("native_batch_norm _native_batch_norm_legit", native_batch_norm);
  r.add("_native_batch_norm_legit.no_stats", batch_norm_no_stats);
  r.add("_native_batch_norm_legit_no_training", batch_norm_no_training);
  r.add("_native_batch_norm_legit_functional", batch_norm_functional);
  r.add("_batch_norm_no_update", &batch_norm_with_reserve<false>);
  r.add("_batch_norm_with_update", &batch_norm_with_reserve<true>);
  r.add("_batch_norm_with_update_functional", batch_norm_with_update_functional);
  r.add("instance_norm", instance_norm);
  r.add("group_norm", group_norm);
  r.add("native_group_norm", native_group_norm);
  r.add("layer_norm", layer_norm).layout(ResultLayout::kContiguous);
  r.add("native_layer_norm", native_layer_norm);
  r.add("rms_norm", rms_norm);
  r.add("_fused_rms_norm", fused_rms_norm);
  r.add("norm_except_dim", norm_except_dim);
  r.add("_weight_norm", weight_norm).promote(Promote::kCommon);
  r.add("_weight_norm_interface", weight_norm_interface).promote(Promote::kCommon);
}

}  // namespace pt2onnx::lower
