#include "legalize/bounds.h"
#include "legalize/rules/rules.h"

namespace pt2onnx {
namespace {

/// A scale or a zero point, ready to broadcast against the data.
Value parameter(const Node& node, size_t input, DType dtype) {
  const Value value = cast(node.input(input), dtype);
  const int64_t rank = node.input(0).rank();
  return value.numel() == 1 ? reshape(value, {}) : along_axis(value, wrap_axis(node.get_int("axis"), rank), rank);
}

Value saturate(Value x, DType dtype) {
  const Bounds bounds = bounds_of(dtype);
  return cast(op::Clip(x, Scalar(bounds.low).as(x.dtype()), Scalar(bounds.high).as(x.dtype())), dtype);
}

Value quantize(const Node& node) {
  const DType dtype = node.output().dtype();
  if (!is_integer(dtype)) return {};
  Value steps = op::Round(cast(node.input(0), DType::kFloat32) / parameter(node, 1, DType::kFloat32));
  if (byte_width(dtype) > 2) steps = cast(steps, DType::kFloat64);
  return saturate(node.input(2) ? steps + parameter(node, 2, steps.dtype()) : steps, dtype);
}

/// Before opset 13, a tensor has one scale, which is a scalar.
bool is_per_axis(const Node& node) { return node.input(1).rank() > 0; }

// ONNX Runtime would fold a Cast and a Mul into a float weight, and then quantize that again with a single scale, or at
// opset 10 fail to load. It does not fold a DequantizeLinear.
Value integers_as_floats(const Node& node, const Capabilities& target) {
  const Value x = node.input(0);
  const bool is_weight = x.constant() != nullptr && is_integer(x.dtype()) && byte_width(x.dtype()) == 1;
  if (!is_weight || !is_per_axis(node) || !target.has(Op::kDequantizeLinear)) return cast(x, DType::kFloat32);
  return op::DequantizeLinear(x, Scalar(1).as(DType::kFloat32), Scalar(0).as(x.dtype()));
}

Value dequantize(const Node& node, const Capabilities& target) {
  Value steps = integers_as_floats(node, target);
  if (node.input(2)) steps = steps - parameter(node, 2, DType::kFloat32);
  return as_result_of(node, steps * parameter(node, 1, DType::kFloat32));
}

Values dynamic_quantize(const Node& node) {
  const Value x = node.input(0);
  const Value low = minimum(reduce_min(x, all_axes(x)), 0), high = maximum(reduce_max(x, all_axes(x)), 0);
  const Value scale = where(high > low, (high - low) / 255, 1);
  const Value zero_point = saturate(op::Round(-low / scale), DType::kUInt8);
  return {op::QuantizeLinear(x, scale, zero_point), scale, zero_point};
}

Value integer_matmul(const Node& node) {
  const auto centred = [&](size_t operand) {
    const Value x = cast(node.input(operand), DType::kInt32), zero_point = node.input(operand + 2);
    if (!zero_point) return x;
    const bool is_per_row = operand == 0 && zero_point.rank() == 1;
    return x - cast(is_per_row ? unsqueeze(zero_point, {1}) : zero_point, DType::kInt32);
  };
  return op::MatMul(centred(0), centred(1));
}

// ONNX Runtime's x86 kernels take unsigned activations, and it only converts those that have a single use. A pair with
// a zero point of 0 stays signed, since that is the only kind that TensorRT takes.
Value unsigned_pair(const Node& node) {
  const Node* first = producer(node.input(0), Op::kQuantizeLinear);
  const Value scale = node.input(1);
  const Value zero_point = node.input(2);
  if (first == nullptr || first->input(0).constant() != nullptr || !zero_point) return {};
  if (zero_point.dtype() != DType::kInt8 || zero_point.rank() != 0 || zero_point.known_number().value_or(0) == 0)
    return {};
  if (first->input(1) != scale || first->input(2) != zero_point) return {};
  const Value shifted = constant(DType::kUInt8, {}, {*zero_point.known_number() - INT8_MIN});
  return op::DequantizeLinear(op::QuantizeLinear(first->input(0), scale, shifted), scale, shifted);
}

}  // namespace

void register_quantization_rules(Rulebook& rules) {
  rules.decompose({Op::kQuantizeLinear}, quantize);
  rules.decompose({Op::kDequantizeLinear}, dequantize);
  rules.decompose_below(13, Op::kQuantizeLinear, is_per_axis);
  rules.decompose_below(13, Op::kDequantizeLinear, is_per_axis);
  rules.for_quirk(Quirk::kUnsignedActivations, {Op::kDequantizeLinear}, unsigned_pair);
  rules.decompose({Op::kDynamicQuantizeLinear}, dynamic_quantize);
  rules.decompose({Op::kMatMulInteger}, integer_matmul);
}

}  // namespace pt2onnx
