// Making quantized tensors, and taking them apart.

#include "lower/quantized/tensors.h"

#include "graph/graph.h"
#include "lower/quantized/quantized.h"

namespace pt2onnx::lower {

Grid make_grid(Value scale, Value zero_point, DType dtype, std::optional<int64_t> axis) {
  const auto shaped = [&](Value parameter) { return axis ? flatten(parameter) : reshape(parameter, {}); };
  return {cast(shaped(scale), DType::kFloat32), cast(shaped(zero_point), component_dtype(dtype)), axis};
}

Grid make_grid(const Scalar& scale, const Scalar& zero_point, DType dtype) {
  return {scale.as(DType::kFloat32), zero_point.as(component_dtype(dtype))};
}

Value spread(Value parameter, std::optional<int64_t> axis, int64_t rank) {
  return axis ? unsqueeze(parameter, iota(1, rank - wrap_axis(*axis, rank))) : parameter;
}

Quantized quantize(Value x, const Grid& grid) {
  const DType dtype = grid.zero_point.dtype();
  x = cast(x, DType::kFloat32);
  if (byte_width(dtype) == 1) {
    return on_grid(op::QuantizeLinear(x, grid.scale, grid.zero_point, {.axis = grid.axis.value_or(1)}), grid);
  }
  const Value steps = cast(op::Round(x / spread(grid.scale, grid.axis, x.rank())), DType::kFloat64) +
                      cast(spread(grid.zero_point, grid.axis, x.rank()), DType::kFloat64);
  return on_grid(cast(minimum(maximum(steps, lowest(dtype)), highest(dtype)), dtype), grid);
}

Value dequantize(const Quantized& x) {
  if (byte_width(x.zero_point.dtype()) == 1) {
    return op::DequantizeLinear(x.integers, x.scale, x.zero_point, {.axis = x.axis.value_or(1)});
  }
  const auto real = [&](Value parameter) {
    return cast(spread(parameter, x.axis, x.integers.rank()), DType::kFloat32);
  };
  return (cast(x.integers, DType::kFloat32) - real(x.zero_point)) * real(x.scale);
}

// Runtimes fuse a Relu only where quantizing would clip at zero anyway.
Quantized quantize_relu(Value x, const Grid& grid) {
  const bool clips_at_zero = grid.zero_point.known_number() == lowest(grid.zero_point.dtype()).to_double();
  return quantize(op::Relu(clips_at_zero ? x : dequantize(quantize(x, grid))), grid);
}

Quantized call_quantized(std::string_view name, const Operands& arguments) { return call(name, arguments).quantized(); }

Grid covering_grid(Value least, Value greatest, int64_t first, int64_t last, bool is_symmetric) {
  constexpr double kScaleOfZeros = 0.1;
  constexpr double kLeastScale = 6.1e-5F;
  const int64_t steps = last - first;
  const Value below = cast(-minimum(least, 0), DType::kFloat64);
  const Value above = cast(maximum(greatest, 0), DType::kFloat64);
  Value scale = (below + above) / steps;
  Value zero_point = below / where(scale > 0, scale, 1) + first;
  if (is_symmetric) {
    const Value spans_zero = minimum(below, above) > 0;
    scale = where(spans_zero, maximum(below / (steps / 2 + 1), above / (steps / 2)), scale);
    zero_point = where(spans_zero, static_cast<double>(first + last) / 2, zero_point);
  }
  return {where(scale > 0, maximum(scale, kLeastScale), kScaleOfZeros), cast(op::Round(zero_point), DType::kInt64)};
}

Grid dynamic_grid(Value x, DType dtype, bool reduce_range) {
  const auto bound = [&](const Scalar& extreme) { return extreme.to_dim().value() / (reduce_range ? 2 : 1); };
  return covering_grid(reduce_min(x, all_axes(x)), reduce_max(x, all_axes(x)), bound(lowest(dtype)),
                       bound(highest(dtype)));
}

namespace {

Quantized quantize_per_tensor(Value x, const Scalar& scale, const Scalar& zero_point, DType dtype) {
  return quantize(x, make_grid(scale, zero_point, dtype));
}

Quantized quantize_per_channel(Value x, Value scales, Value zero_points, int64_t axis, DType dtype) {
  if (is_floating(zero_points.dtype())) refuse("ONNX's QuantizeLinear takes no fractional zero points");
  return quantize(x, make_grid(scales, zero_points, dtype, wrap_axis(axis, x.rank())));
}

Quantized quantize_dynamically(Value x, DType dtype, bool reduce_range) {
  if (dtype != DType::kQUInt8 && dtype != DType::kQInt8) refuse("cannot quantize dynamically to {}", dtype);
  const Grid grid = dynamic_grid(x, component_dtype(dtype), reduce_range);
  const Quantized result = quantize(x, make_grid(grid.scale, grid.zero_point, dtype));
  // Half the range, and a step for the rounding of the zero point.
  if (Node* node = reduce_range ? producer(result.integers, Op::kQuantizeLinear) : nullptr) {
    node->set("greatest", highest(result.integers.dtype()).to_dim().value() / 2 + 1);
  }
  return result;
}

Operands choose_qparams(Value x, bool reduce_range) {
  const Grid grid = dynamic_grid(x, DType::kUInt8, reduce_range);
  return {Scalar::item(grid.scale), Scalar::item(grid.zero_point)};
}

// PyTorch lets a float tensor through.
Value dequantize_any(const Operand& x) {
  return x.kind() == Operand::Kind::kQuantized ? dequantize(x.quantized()) : cast(x.value(), DType::kFloat32);
}

Values dequantize_each(const Operand& list) {
  Values results;
  for (const Operand& x : list.items()) results.push_back(dequantize_any(x));
  return results;
}

const Quantized& per_tensor(const Quantized& x) {
  require(!x.axis, "the tensor is quantized per channel");
  return x;
}

const Quantized& per_channel(const Quantized& x) {
  require(x.axis.has_value(), "the tensor is not quantized per channel");
  return x;
}

}  // namespace

void register_quantized_tensors(Registry& r) {
  r.add("quantize_per_tensor quantize_per_tensor.tensor_qparams", quantize_per_tensor);
  r.add("quantize_per_channel", quantize_per_channel).limit("Integer zero points only.");
  r.add("quantize_per_tensor_dynamic", quantize_dynamically).limit("To quint8 or qint8.");
  r.add("_choose_qparams_per_tensor", choose_qparams);
  r.add("dequantize.self dequantize.tensor", dequantize_any);
  r.add("dequantize.tensors dequantize.list", dequantize_each);
  r.add("_make_per_tensor_quantized_tensor", [](Value x, const Scalar& scale, const Scalar& zero_point) {
    return on_grid(x, make_grid(scale, zero_point, x.dtype()));
  });
  r.add("int_repr", [](const Quantized& x) { return x.integers; });
  r.add("q_scale", [](const Quantized& x) { return Scalar::item(per_tensor(x).scale); });
  r.add("q_zero_point", [](const Quantized& x) { return Scalar::item(per_tensor(x).zero_point); });
  r.add("q_per_channel_axis", [](const Quantized& x) { return *per_channel(x).axis; });
  r.add("q_per_channel_scales", [](const Quantized& x) { return cast(per_channel(x).scale, DType::kFloat64); });
  r.add("q_per_channel_zero_points", [](const Quantized& x) { return cast(per_channel(x).zero_point, DType::kInt64); });
}

}  // namespace pt2onnx::lower
