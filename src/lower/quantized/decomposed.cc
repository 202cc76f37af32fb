// Quantization spelt out on plain tensors: the `quantized_decomposed` operators of torchao's flow, and the fake
// quantization of quantization-aware training.

#include <limits>

#include "lower/nn/layers.h"
#include "lower/quantized/quantized.h"
#include "lower/quantized/tensors.h"

namespace pt2onnx::lower {
namespace {

using OptionalDType = std::optional<DType>;

int64_t first_of(DType dtype) { return lowest(dtype).to_dim().value(); }
int64_t last_of(DType dtype) { return highest(dtype).to_dim().value(); }

// QuantizeLinear saturates at the ends of its dtype, so a narrower range is clipped before it.
Quantized quantize_within(Value x, const Grid& grid, int64_t first, int64_t last) {
  const DType dtype = grid.zero_point.dtype();
  if (!is_integer(dtype)) refuse("quantization to {} is not supported", dtype);
  x = cast(x, DType::kFloat32);
  if (first <= first_of(dtype) && last >= last_of(dtype)) return quantize(x, grid);
  const auto real = [&](int64_t integer) {
    return spread((integer - cast(grid.zero_point, DType::kFloat32)) * grid.scale, grid.axis, x.rank());
  };
  if (grid.axis) return quantize(minimum(maximum(x, real(first)), real(last)), grid);
  // An activation is quantized before the Clip too, or runtimes could not fuse the layer that computes it.
  if (x.constant() == nullptr && byte_width(dtype) == 1) x = dequantize(quantize(x, grid));
  return quantize(op::Clip(x, real(first), real(last)), grid);
}

Value dequantize_as(Value x, Value scale, OptionalValue zero_point, std::optional<int64_t> axis, OptionalDType dtype) {
  if (!is_integer(x.dtype())) refuse("quantization to {} is not supported", x.dtype());
  const Grid grid = make_grid(scale, zero_point ? *zero_point : full_like(scale, 0), x.dtype(), axis);
  return cast(dequantize(on_grid(x, grid)), dtype.value_or(DType::kFloat32));
}

Value integers_per_tensor(Value x, Value scale, Value zero_point, int64_t first, int64_t last, DType dtype) {
  return quantize_within(x, make_grid(scale, zero_point, dtype), first, last).integers;
}

Value dequantize_per_tensor(Value x, Value scale, Value zero_point, Ignored /*quant_min*/, Ignored /*quant_max*/,
                            Ignored /*dtype*/, OptionalDType result_dtype) {
  return dequantize_as(x, scale, zero_point, {}, result_dtype);
}

Value integers_per_channel(Value x, Value scales, Value zero_points, int64_t axis, int64_t first, int64_t last,
                           DType dtype) {
  return quantize_within(x, make_grid(scales, zero_points, dtype, axis), first, last).integers;
}

Value dequantize_per_channel(Value x, Value scales, OptionalValue zero_points, int64_t axis, Ignored /*quant_min*/,
                             Ignored /*quant_max*/, Ignored /*dtype*/, OptionalDType result_dtype) {
  return dequantize_as(x, scales, zero_points, axis, result_dtype);
}

// A token or a group is a run of consecutive elements with a scale of its own. Here each becomes a row.
Value runs_of(Value x, Value scales, Dim length) { return reshape(x, {scales.numel(), min(length, x.size(-1))}); }

Value quantize_per_group(Value x, Value scales, Value zero_points, int64_t first, int64_t last, DType dtype,
                         Dim length) {
  return reshape_like(integers_per_channel(runs_of(x, scales, length), scales, zero_points, 0, first, last, dtype), x);
}

Value dequantize_per_group(Value x, Value scales, OptionalValue zero_points, Ignored /*quant_min*/,
                           Ignored /*quant_max*/, Ignored /*dtype*/, Dim length, DType result_dtype) {
  return reshape_like(dequantize_as(runs_of(x, scales, length), scales, zero_points, 0, result_dtype), x);
}

Value quantize_per_token(Value x, Value scales, Value zero_points, int64_t first, int64_t last, DType dtype) {
  return quantize_per_group(x, scales, zero_points, first, last, dtype, x.size(-1));
}

Value dequantize_per_token(Value x, Value scales, Value zero_points, Ignored first, Ignored last, Ignored dtype,
                           DType result_dtype) {
  return dequantize_per_group(x, scales, zero_points, first, last, dtype, x.size(-1), result_dtype);
}

// The scale and zero point that cover zero and the range over some axes, which are kept.
Values affine_parameters(Value x, const Ints& axes, int64_t first, int64_t last, double least_scale) {
  const Value least = minimum(reduce_min(x, axes, true), 0);
  const Value scale = maximum((maximum(reduce_max(x, axes, true), 0) - least) / (last - first), least_scale);
  const Value zero_point = minimum(first - op::Round(least / scale), last);
  return {cast(scale, DType::kFloat64), cast(zero_point, DType::kInt64)};
}

Values qparams_within(Value x, int64_t first, int64_t last, double eps, Ignored /*dtype*/) {
  const Values chosen = affine_parameters(x, all_axes(x), first, last, eps);
  return {reshape(chosen[0], {1}), reshape(chosen[1], {1})};
}

Values choose_symmetric_qparams(Value x, int64_t first, int64_t last, double eps, DType dtype) {
  const Value scale = maximum(reduce_max(op::Abs(x), all_axes(x)) / (static_cast<double>(last - first) / 2), eps);
  return {reshape(cast(scale, DType::kFloat64), {1}), ints({dtype == DType::kUInt8 ? 128 : 0})};
}

Values choose_qparams_per_token(Value x, Ignored /*dtype*/) {
  return affine_parameters(x, {-1}, INT8_MIN, INT8_MAX, std::numeric_limits<float>::epsilon());
}

Value fake_quantize(Value x, Value scale, Value zero_point, std::optional<int64_t> axis, int64_t first, int64_t last) {
  if (is_floating(zero_point.dtype())) refuse("ONNX's QuantizeLinear takes no fractional zero points");
  DType dtype = DType::kInt32;
  for (const DType narrow : {DType::kInt8, DType::kUInt8}) {
    if (first >= first_of(narrow) && last <= last_of(narrow)) dtype = narrow;
  }
  return cast(dequantize(quantize_within(x, make_grid(scale, zero_point, dtype, axis), first, last)), x.dtype());
}

Value fake_quantize_per_tensor(Value x, Value scale, Value zero_point, int64_t first, int64_t last) {
  return fake_quantize(x, scale, zero_point, {}, first, last);
}

Value fake_quantize_per_channel(Value x, Value scales, Value zero_points, int64_t axis, int64_t first, int64_t last) {
  return fake_quantize(x, scales, zero_points, axis, first, last);
}

// The second result masks the gradient, and is not provided.
Values with_no_mask(Value y) { return {y, Value()}; }

Value rounded_within(Value zero_point, int64_t first, int64_t last) {
  return cast(minimum(maximum(op::Round(zero_point), first), last), DType::kInt32);
}

bool is_on(Value flag) {
  const std::optional<double> number = flag.known_number();
  if (!number) refuse("whether an observer or fake quantization is enabled must be known at export");
  return *number != 0;
}

// PyTorch derives the scale and zero point from the observed range again at each call.
Value observe_and_fake_quantize(Value x, Value observer_on, Value fake_quantize_on, Value least, Value greatest,
                                Ignored /*scale*/, Ignored /*zero_point*/, Ignored /*averaging_const*/, int64_t first,
                                int64_t last, int64_t axis, bool is_per_channel, bool is_symmetric) {
  if (is_on(observer_on)) {
    throw Error(kUnsupportedUse, "an observer is enabled, so each run would change the model's quantization")
        .help("call model.apply(torch.ao.quantization.disable_observer) before saving the model");
  }
  if (!is_on(fake_quantize_on)) return x;
  const Grid grid = covering_grid(least, greatest, first, last, is_symmetric);
  return fake_quantize(x, grid.scale, grid.zero_point, is_per_channel ? std::optional(axis) : std::nullopt, first,
                       last);
}

void register_fake_quantization(Registry& r) {
  r.add("fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine.tensor_qparams", fake_quantize_per_tensor);
  r.add("fake_quantize_per_channel_affine quantized_decomposed::fake_quant_per_channel", fake_quantize_per_channel)
      .limit("Integer zero points only.");
  r.add("fake_quantize_per_tensor_affine_cachemask", [](Value x, Value scale, Value zero, int64_t first, int64_t last) {
    return with_no_mask(fake_quantize_per_tensor(x, scale, zero, first, last));
  });
  r.add("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
        [](Value x, Value scale, Value zero, Value enabled, int64_t first, int64_t last) {
          return with_no_mask(is_on(enabled) ? fake_quantize_per_tensor(x, scale, zero, first, last) : x);
        });
  r.add("fake_quantize_per_channel_affine_cachemask",
        [](Value x, Value scales, Value zeros, int64_t axis, int64_t first, int64_t last) {
          return with_no_mask(fake_quantize(x, scales, zeros, axis, first, last));
        });
  r.add("_fake_quantize_learnable_per_tensor_affine",
        [](Value x, Value scale, Value zero, int64_t first, int64_t last, Ignored /*grad_factor*/) {
          return fake_quantize_per_tensor(x, scale, rounded_within(zero, first, last), first, last);
        });
  r.add("_fake_quantize_learnable_per_channel_affine",
        [](Value x, Value scales, Value zeros, int64_t axis, int64_t first, int64_t last, Ignored /*grad_factor*/) {
          return fake_quantize(x, scales, rounded_within(zeros, first, last), axis, first, last);
        });
  r.add("fused_moving_avg_obs_fake_quant", observe_and_fake_quantize).limit("The observer must be disabled.");
}

}  // namespace

void register_decomposed_quantization(Registry& r) {
  r.add(
      "quantized_decomposed::quantize_per_tensor quantized_decomposed::quantize_per_tensor.tensor "
      "quantized_decomposed::quantize_per_tensor.tensor2",
      integers_per_tensor);
  r.add(
      "quantized_decomposed::dequantize_per_tensor quantized_decomposed::dequantize_per_tensor.tensor "
      "quantized_decomposed::dequantize_per_tensor.tensor2",
      dequantize_per_tensor);
  r.add("quantized_decomposed::quantize_per_channel", integers_per_channel);
  r.add("quantized_decomposed::dequantize_per_channel", dequantize_per_channel);
  r.add("quantized_decomposed::quantize_per_channel_group", quantize_per_group);
  r.add("quantized_decomposed::dequantize_per_channel_group", dequantize_per_group);
  r.add("quantized_decomposed::quantize_per_token", quantize_per_token);
  r.add("quantized_decomposed::dequantize_per_token", dequantize_per_token);
  r.add("quantized_decomposed::choose_qparams.tensor", qparams_within);
  r.add("quantized_decomposed::choose_qparams_symmetric.tensor", choose_symmetric_qparams);
  r.add(
      "quantized_decomposed::choose_qparams_per_token_asymmetric "
      "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
      choose_qparams_per_token);
  r.add("quantized_decomposed::convert_element_type.no_fuse", [](Value x, DType dtype) { return cast(x, dtype); });
  register_fake_quantization(r);
}

}  // namespace pt2onnx::lower
