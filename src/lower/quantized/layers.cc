// Statically quantized convolutions and linear layers, in the arrangement that runtimes fuse into integer kernels:
// a dequantized input, weight and int32 bias, the float operator, and a quantized result.

#include "lower/nn/layers.h"

#include <cmath>

#include "lower/quantized/packed.h"
#include "lower/quantized/quantized.h"
#include "lower/quantized/tensors.h"
#include "tensor/constant.h"

namespace pt2onnx::lower {
namespace {

// The bias in units of the products that it is added to. Absent if it is unknown or would overflow int32.
OptionalValue integer_bias(const OptionalValue& bias, const Quantized& x, const Quantized& weight) {
  if (!bias || bias->constant() == nullptr) return std::nullopt;
  const Value unit = x.scale * weight.scale;
  if (unit.constant() == nullptr || (weight.axis && unit.shape() != bias->shape())) return std::nullopt;
  const std::vector<double> units = unit.constant()->doubles();
  std::vector<double> counts = bias->constant()->doubles();
  for (size_t i = 0; i < counts.size(); ++i) {
    counts[i] = std::nearbyint(counts[i] / units[weight.axis ? i : 0]);
    if (!(std::abs(counts[i]) < INT32_MAX / 2)) return std::nullopt;  // The products need room too.
  }
  const Value integers = constant(DType::kInt32, {std::ssize(counts)}, counts);
  const Value zero_point = constant(DType::kInt32, to_ints(unit.shape()), std::vector<double>(units.size()));
  return op::DequantizeLinear(integers, unit, zero_point, {.axis = weight.axis ? 0 : 1});
}

// `layer` is the float operator, given a bias. One that cannot be an integer is added afterwards.
template <typename Layer>
Value with_bias(const OptionalValue& bias, const Quantized& x, const Quantized& weight, Layer layer) {
  const OptionalValue fused = integer_bias(bias, x, weight);
  const Value y = layer(fused);
  return bias && !fused ? y + along_channels(*bias, y.rank()) : y;
}

Quantized finish(Value y, const Grid& grid, bool relu) { return relu ? quantize_relu(y, grid) : quantize(y, grid); }

Value convolve(const Quantized& x, const Operand& packed) {
  const PackedConvolution conv(packed, x.integers.rank() - 2);
  return with_bias(conv.bias, x, conv.weight,
                   [&](OptionalValue bias) { return conv.apply(dequantize(x), dequantize(conv.weight), bias); });
}

template <bool kRelu>
Quantized conv(const Quantized& x, const Operand& packed, const Scalar& scale, const Scalar& zero_point) {
  return finish(convolve(x, packed), make_grid(scale, zero_point, x.integers.dtype()), kRelu);
}

// The old spelling repeats what the packed weight says, and PyTorch ignores it.
template <bool kRelu>
Quantized old_conv(const Quantized& x, const Operand& packed, Ignored /*stride*/, Ignored /*padding*/,
                   Ignored /*dilation*/, Ignored /*groups*/, const Scalar& scale, const Scalar& zero_point) {
  return conv<kRelu>(x, packed, scale, zero_point);
}

template <bool kRelu>
Quantized conv_add(const Quantized& x, const Quantized& addend, const Operand& packed, const Scalar& scale,
                   const Scalar& zero_point) {
  return finish(convolve(x, packed) + dequantize(addend), make_grid(scale, zero_point, x.integers.dtype()), kRelu);
}

// Only Gemm takes a bias, so the input is made a matrix. `activate` also quantizes.
template <typename Activate>
Quantized linear_then(const Quantized& input, const Operand& packed, Activate activate) {
  const PackedLinear layer(packed);
  const Quantized& weight = layer.weight.quantized();
  const Shape rows = subshape(input.integers.shape(), 0, -1);
  const Quantized x = call_quantized("reshape", {input, Shape{product(rows), input.integers.size(-1)}});
  const Value y = with_bias(layer.bias, x, weight, [&](OptionalValue bias) {
    return op::Gemm(dequantize(x), dequantize(weight), bias, {.transB = 1});
  });
  return call_quantized("reshape", {activate(y), join(rows, {y.size(1)})});
}

template <bool kRelu>
Quantized linear_layer(const Quantized& x, const Operand& packed, const Scalar& scale, const Scalar& zero_point) {
  const Grid grid = make_grid(scale, zero_point, x.integers.dtype());
  return linear_then(x, packed, [&](Value y) { return finish(y, grid, kRelu); });
}

Quantized linear_leaky_relu(const Quantized& x, const Operand& packed, const Scalar& scale, const Scalar& zero_point,
                            double slope) {
  const Grid grid = make_grid(scale, zero_point, x.integers.dtype());
  return linear_then(x, packed, [&](Value y) { return quantize(op::LeakyRelu(y, {.alpha = slope}), grid); });
}

Quantized linear_tanh(const Quantized& x, const Operand& packed, const Scalar& scale, const Scalar& zero_point) {
  const Grid grid = make_grid(scale, zero_point, x.integers.dtype());
  return linear_then(x, packed, [&](Value y) { return quantize(op::Tanh(y), grid); });
}

}  // namespace

void register_quantized_layers(Registry& r) {
  r.add(
      "quantized::conv1d quantized::conv2d.new quantized::conv3d.new quantized::conv_transpose1d "
      "quantized::conv_transpose2d quantized::conv_transpose3d",
      &conv<false>);
  r.add("quantized::conv1d_relu quantized::conv2d_relu.new quantized::conv3d_relu.new", &conv<true>);
  r.add("quantized::conv2d quantized::conv3d", &old_conv<false>);
  r.add("quantized::conv2d_relu quantized::conv3d_relu", &old_conv<true>);
  r.add("quantized::conv2d_add", &conv_add<false>);
  r.add("quantized::conv2d_add_relu", &conv_add<true>);
  r.add("quantized::linear", &linear_layer<false>);
  r.add("quantized::linear_relu", &linear_layer<true>);
  r.add("quantized::linear_leaky_relu", linear_leaky_relu);
  r.add("quantized::linear_tanh", linear_tanh);
}

}  // namespace pt2onnx::lower
