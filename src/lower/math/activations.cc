// Activation functions and softmax.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/random.h"
#include "lower/math/reductions.h"
#include "lower/spectral/complex.h"

namespace pt2onnx::lower::math {
namespace {

Value amplified(Value x, double factor) { return factor == 1 ? x : x * factor; }

Value sigmoid(Value x) {
  if (!is_complex(x.dtype())) return op::Sigmoid(x);
  const Value is_left = real_part(x) < 0;
  const Value small = op::Exp(where(is_left, x, -x));  // Its reciprocal could overflow.
  return where(is_left, small, 1) / (1 + small);
}

Value tanh(Value x) { return is_complex(x.dtype()) ? sigmoid(x * 2) * 2 - 1 : op::Tanh(x); }

Value gelu(Value x, std::string_view approximate) {
  require(approximate == "none" || approximate == "tanh", "gelu has no approximation `{}`", approximate);
  return op::Gelu(x, {.approximate = approximate});
}

Value elu(Value x, double alpha, double scale, double input_scale) {
  if (input_scale != 1) return amplified(where(x > 0, x, widened<expm1>(x * input_scale) * alpha), scale);
  return scale == 1 ? op::Elu(x, {.alpha = alpha}) : op::Selu(x, {.alpha = alpha, .gamma = scale});
}

Value celu(Value x, double alpha) {
  require(alpha != 0, "celu's alpha cannot be 0");
  return elu(x, alpha, 1, 1 / alpha);
}

Value leaky_relu(Value x, const Scalar& slope) {
  return slope.is_known() ? op::LeakyRelu(x, {.alpha = slope.to_double()}) : op::PRelu(x, slope.as(x.dtype()));
}

/// There is one slope, or one for each channel.
Value prelu(Value x, Value slopes) {
  if (x.rank() < 2) return op::PRelu(x, reshape(slopes, Shape(x.rank(), 1)));
  if (slopes.rank() <= 1 && slopes.numel() == 1) return op::PRelu(x, slopes);
  return op::PRelu(x, reshape(slopes, with_size(Shape(x.rank() - 1, 1), 0, slopes.numel())));
}

/// The result, and the slope that each element got.
Values rrelu_with_noise(Value x, Value noise, double lower, double upper, bool training) {
  if (!training) return {leaky_relu(x, (lower + upper) / 2), noise};
  const Value slopes = where(x <= 0, random_uniform(x.shape(), x.dtype()) * (upper - lower) + lower, 1);
  return {x * slopes, slopes};
}

Value rrelu(Value x, double lower, double upper, bool training) {
  return rrelu_with_noise(x, x, lower, upper, training)[0];
}

Value softplus(Value x, double beta, double threshold) {
  const Value smooth = amplified(op::Softplus(amplified(x, beta)), 1 / beta);
  // From this threshold on, the straight line is within rounding of the curve.
  const double harmless = float_format(x.dtype()).digits * std::numbers::ln2;
  return threshold >= harmless ? smooth : where(amplified(x, beta) > threshold, x, smooth);
}

Value hardtanh(Value x, const Scalar& low, const Scalar& high) {
  const bool is_below_range = is_unsigned(x.dtype()) && low.to_double() < 0;
  return clip(x, is_below_range ? Scalar(0) : low, high);
}

Value hardshrink(Value x, const Scalar& lambda) { return where(op::Abs(x) <= lambda, 0, x); }

Value softshrink(Value x, double lambda) { return x - clip(x, -lambda, lambda); }

Value threshold(Value x, const Scalar& limit, const Scalar& fill) { return where(x <= limit, fill, x); }

Value glu(Value x, int64_t dim) {
  const Dim half = floor_div(x.size(dim), 2);
  const Values halves = split(x, dim, {half, half});
  return halves[0] * op::Sigmoid(halves[1]);
}

// PyTorch casts the input, not the result.
Value softmax(Value x, int64_t dim, std::optional<DType> dtype) {
  return reshape_like(op::Softmax(at_least_1d(cast(x, dtype.value_or(x.dtype()))), {.axis = dim}), x);
}

Value log_softmax(Value x, int64_t dim, std::optional<DType> dtype) {
  return reshape_like(op::LogSoftmax(at_least_1d(cast(x, dtype.value_or(x.dtype()))), {.axis = dim}), x);
}

template <auto kSoftmax>
Value maybe_in_float32(Value x, int64_t dim, bool half_to_float) {
  return kSoftmax(x, dim, half_to_float ? DType::kFloat32 : x.dtype());
}

/// Zeros, not NaN, where everything is masked out.
Value safe_softmax(Value x, int64_t dim, std::optional<DType> dtype) {
  const Value weights = softmax(x, dim, dtype);
  if (!is_floating(x.dtype())) return weights;
  return where(equal(amax(x, reduced_axis(x, dim), true), -kInfinity), 0, weights);
}

}  // namespace

Value log_sigmoid(Value x) { return -op::Softplus(-x); }

void register_activations(Registry& r) {
  r.add("relu", op::Relu);
  r.add("relu6", [](Value x) { return clip(x, 0, 6); });
  r.add("leaky_relu", leaky_relu);
  r.add("prelu", prelu).autocast();
  r.add("_prelu_kernel", op::PRelu);
  r.add("rrelu", rrelu);
  r.add("rrelu_with_noise_functional", rrelu_with_noise);
  r.add("elu", elu);
  r.add("celu", celu);
  r.add("selu", [](Value x) { return elu(x, 1.6732632423543772, 1.0507009873554805, 1); });
  r.add("gelu", gelu);
  r.add("sigmoid special_expit", sigmoid).promote(Promote::kFloat).complex();
  r.add("tanh prims::tanh", tanh).promote(Promote::kFloat).complex();
  r.add("silu", [](Value x) { return x * sigmoid(x); }).complex();
  r.add("mish", op::Mish);
  r.add("glu", glu);
  r.add("softplus", softplus);
  r.add("log_sigmoid", log_sigmoid);
  r.add("log_sigmoid_forward", [](Value x) { return Values{log_sigmoid(x), op::Exp(-op::Abs(x))}; });
  r.add("hardsigmoid", [](Value x) { return op::HardSigmoid(x, {.alpha = 1.0 / 6}); });
  r.add("hardswish", op::HardSwish);
  r.add("hardtanh", hardtanh);
  r.add("hardshrink", hardshrink);
  r.add("softshrink", softshrink);
  r.add("threshold", threshold);

  r.add("softmax.int special_softmax", softmax).layout(ResultLayout::kContiguous);
  r.add("log_softmax.int special_log_softmax", log_softmax).layout(ResultLayout::kContiguous);
  r.add("_softmax", maybe_in_float32<softmax>);
  r.add("_log_softmax", maybe_in_float32<log_softmax>);
  r.add("_safe_softmax", safe_softmax);
}

}  // namespace pt2onnx::lower::math
