#include <cmath>

#include "legalize/bounds.h"
#include "legalize/rules/rules.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::legalize {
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

Value scaled_steps(const Node& node, Value steps) {
  if (node.input(2)) steps = steps - parameter(node, 2, DType::kFloat32);
  return as_result_of(node, steps * parameter(node, 1, DType::kFloat32));
}

Value dequantize(const Node& node, const Capabilities& target) {
  return scaled_steps(node, integers_as_floats(node, target));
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

/// The steps through which runtimes carry a DequantizeLinear along to the layer that it is for.
bool moves_elements(const Node& node) {
  return has_trait(node.op, Trait::kReshaping) || node.op == Op::kIdentity || node.op == Op::kMaxPool ||
         node.op == Op::kSlice || node.op == Op::kTranspose;
}

const Node* dequantizer_of(Value x) {
  while (moves_elements(x.node())) x = x.node().input(0);
  return producer(x, Op::kDequantizeLinear);
}

Value redo_on(const Node& step, Value first) {
  Values inputs = step.inputs;
  inputs[0] = first;
  return redo(step, inputs);
}

/// The same steps as lead to `x`, from another result in place of its dequantizer's.
Value moved_like(Value x, Value source) {
  std::vector<const Node*> steps;
  for (; moves_elements(x.node()); x = x.node().input(0)) steps.push_back(&x.node());
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) source = redo_on(**step, source);
  return source;
}

/// Whether two of these integers, each times an activation, can add up to more than 16 bits hold.
bool may_saturate(Value integers, double greatest_activation = UINT8_MAX) {
  if (integers.dtype() != DType::kInt8) return false;
  const double limit = -INT16_MIN / (2 * greatest_activation);
  const Constant* known = integers.constant();
  return limit < -INT8_MIN && (!known || !all_elements<double>(*known, [=](double x) { return std::abs(x) <= limit; }));
}

/// int8 plus 128, as uint8. With a zero point that is shifted alike, they stand for the same numbers.
Value as_unsigned(Value integers) {
  if (!integers) return Scalar(-INT8_MIN).as(DType::kUInt8);
  if (const Node* source = producer(integers, Op::kQuantizeLinear)) {
    return redo(*source, {source->input(0), source->input(1), as_unsigned(source->input(2))});
  }
  Builder& builder = Builder::current();
  const Constant* known = integers.constant();
  const std::string& name = integers.data().name;
  if (!known || (!name.empty() && !builder.options().fold_weights)) {
    return cast(cast(integers, DType::kInt32) - INT8_MIN, DType::kUInt8);
  }
  const Constant shifted = elementwise<int64_t>(
      DType::kUInt8, known->sizes(), [](int64_t x) { return x - INT8_MIN; }, *known);
  return name.empty() ? constant(shifted) : builder.add_weight(name, shifted);
}

/// The kernels for unsigned weights widen before they add.
Value with_unsigned_weights(const Node& node) {
  const Node* weights = dequantizer_of(node.input(1));
  if (!weights || !dequantizer_of(node.input(0)) || !may_saturate(weights->input(0))) return {};
  const Value scale = weights->input(1);
  const Value zero_point = expand(as_unsigned(weights->input(2)), scale.shape());
  Values inputs = node.inputs;
  inputs[1] = moved_like(inputs[1], redo(*weights, {as_unsigned(weights->input(0)), scale, zero_point}));
  return redo(node, inputs);
}

Value integer_matmul_with_unsigned_weights(const Node& node) {
  const Value x = node.input(0);
  // There is no vector kernel for signed activations.
  if (x.dtype() == DType::kInt8 && x.constant() == nullptr && producer(x, Op::kQuantizeLinear) == nullptr) {
    return redo(node, {as_unsigned(x), node.input(1), as_unsigned(node.input(2)), node.input(3)});
  }
  if (x.dtype() != DType::kUInt8 || !may_saturate(node.input(1), bounds_of(x).high)) return {};
  return redo(node, {x, as_unsigned(node.input(1)), node.input(2), as_unsigned(node.input(3))});
}

/// Weights that arithmetic turns into floats are not recognised as quantized, and are computed once, on loading.
Value with_float_weights(const Node& node) {
  const Value matrix = node.input(1);
  const Node* weights = dequantizer_of(matrix);
  if (!weights || dequantizer_of(node.input(0)) || weights->output().rank() != 2) return {};
  const bool is_transposed =
      node.op == Op::kGemm ? node.get_int("transB") != 0 : producer(matrix, Op::kTranspose) != nullptr;
  const bool scales_rows = is_per_axis(*weights) && weights->get_int("axis") == (is_transposed ? 1 : 0);
  if (scales_rows) return {};
  Values inputs = node.inputs;
  inputs[1] = moved_like(matrix, scaled_steps(*weights, cast(weights->input(0), DType::kFloat32)));
  return redo(node, inputs);
}

/// A layer that is not seen to lie between a dequantizer and a quantizer keeps its float weights.
Value quantize_apart_from_layer(const Node& node) {
  const Node& last = node.input(0).node();
  const bool is_activated = last.op == Op::kRelu || last.op == Op::kClip;
  const Node& layer = is_activated ? last.input(0).node() : last;
  if (!has_trait(layer.op, Trait::kLayer) || layer.outputs.size() != 1 || layer.inputs.size() < 2) return {};
  if (layer.input(1).node().op != Op::kWeight || !dequantizer_of(layer.input(0))) return {};
  const Value y = redo_on(layer, fenced(layer.input(0)));
  return redo_on(node, is_activated ? redo_on(last, y) : y);
}

}  // namespace

void register_quantization_rules(Rulebook& rules) {
  rules.decompose({Op::kQuantizeLinear}, quantize);
  rules.decompose({Op::kDequantizeLinear}, dequantize);
  rules.decompose_below(13, Op::kQuantizeLinear, is_per_axis);
  rules.decompose_below(13, Op::kDequantizeLinear, is_per_axis);
  rules.for_quirk(Quirk::kUnsignedActivations, {Op::kDequantizeLinear}, unsigned_pair);
  rules.for_quirk(Quirk::kSaturatingProducts, {Op::kConv, Op::kGemm, Op::kMatMul}, with_unsigned_weights);
  rules.for_quirk(Quirk::kSaturatingProducts, {Op::kMatMulInteger}, integer_matmul_with_unsigned_weights);
  rules.for_quirk(Quirk::kRoundedActivations, {Op::kGemm, Op::kMatMul}, with_float_weights);
  rules.for_quirk(Quirk::kRoundedWeights, {Op::kQuantizeLinear}, quantize_apart_from_layer);
  rules.decompose({Op::kDynamicQuantizeLinear}, dynamic_quantize);
  rules.decompose({Op::kMatMulInteger}, integer_matmul);
}

}  // namespace pt2onnx::legalize
