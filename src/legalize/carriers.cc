#include "legalize/carriers.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "legalize/bounds.h"

namespace pt2onnx::legalize {
namespace {

using Fit = Carriers::Fit;

struct Choice {
  Fit fit = Fit::kNone;
  DType dtype = DType::kFloat32;
};

bool is_one_of(Op op, std::initializer_list<Op> ops) { return std::find(ops.begin(), ops.end(), op) != ops.end(); }

/// The parameter that types an input. Null for an index or a size that the target spells as an attribute.
const onnx_format::OnnxSchema::Parameter* parameter_of(const Node& node, size_t input,
                                                       const onnx_format::OnnxSchema& signature) {
  const bool is_like_first = is_one_of(node.op, {Op::kClip, Op::kConcat, Op::kEinsum, Op::kMax, Op::kMin}) ||
                             (node.op == Op::kPad && input == 2);
  if (is_like_first) return &signature.inputs.front();
  if (!node.input(input) || input >= signature.inputs.size()) return nullptr;
  return node.op == Op::kResize && input > 0 ? nullptr : &signature.inputs[input];
}

/// Whether the operator's integer results can outgrow its inputs, and so a float that holds the inputs.
bool accumulates(Op op) { return has_trait(op, Trait::kLayer) || op == Op::kCol2Im || op == Op::kPow; }

bool carries_exactly(DType carrier, Value value, Op op) {
  const DType dtype = value.dtype();
  if (is_floating(dtype)) return is_floating(carrier) && byte_width(carrier) >= byte_width(dtype);
  if (is_floating(carrier)) {
    return !accumulates(op) && bounds_of(value).is_within(carrier == DType::kFloat32 ? 0x1p24 : 0x1p53 - 1);
  }
  if (dtype == DType::kUInt64 && carrier == DType::kInt64 && has_trait(op, Trait::kSignless)) return true;
  const Bounds has = bounds_of(dtype), holds = bounds_of(carrier);
  return holds.low <= has.low && has.high <= holds.high;
}

/// A dtype for all the inputs that share a type variable.
Choice choose(const Values& inputs, const onnx_format::OnnxSchema::Parameter& parameter, Op op) {
  DType common = inputs.front().dtype();
  bool differ = false;
  for (const Value input : inputs) {
    if (input.dtype() == common) continue;
    common = promote_types(common, input.dtype());
    differ = true;
  }
  if (allows(parameter, common)) return {differ ? Fit::kExact : Fit::kNotNeeded, common};
  const bool is_quantized_data =
      is_one_of(op, {Op::kQuantizeLinear, Op::kDequantizeLinear}) && (is_integer(common) || byte_width(common) == 1);
  if (op == Op::kCast || is_quantized_data || inputs.front().is_sequence()) return {};

  for (const DType carrier : {DType::kInt32, DType::kInt64, DType::kUInt32, DType::kFloat32, DType::kFloat64}) {
    const auto is_exact = [&](Value input) { return carries_exactly(carrier, input, op); };
    if (allows(parameter, carrier) && std::all_of(inputs.begin(), inputs.end(), is_exact)) {
      return {Fit::kExact, carrier};
    }
  }
  return {};
}

Values inputs_typed_by(std::string_view type_variable, const Node& node, const onnx_format::OnnxSchema& signature) {
  Values inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const onnx_format::OnnxSchema::Parameter* parameter = parameter_of(node, i, signature);
    if (node.inputs[i] && parameter != nullptr && parameter->type_variable == type_variable) {
      inputs.push_back(node.inputs[i]);
    }
  }
  return inputs;
}

}  // namespace

Carriers choose_carriers(const Node& node, const Capabilities& target) {
  if (!node.blocks.empty()) return {};
  const onnx_format::OnnxSchema& signature = target.signature(node.op);
  Carriers carriers;
  const onnx_format::OnnxSchema::Parameter* previous = nullptr;
  Choice choice;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = node.inputs[i];
    const onnx_format::OnnxSchema::Parameter* parameter = parameter_of(node, i, signature);
    if (!input || parameter == nullptr) {
      carriers.dtypes.push_back(input ? input.dtype() : DType{});
      continue;
    }
    if (parameter != previous) {
      choice = choose(inputs_typed_by(parameter->type_variable, node, signature), *parameter, node.op);
      previous = parameter;
    }
    carriers.dtypes.push_back(choice.dtype);
    if (choice.fit > carriers.fit) {
      carriers.fit = choice.fit;
      carriers.worst_input = i;
    }
  }
  return carriers;
}

Replacement run_as(const Node& node, const std::vector<DType>& dtypes) {
  const auto convert = [](Value value, DType dtype) {
    return !value || value.dtype() == dtype ? value : cast(value, dtype);
  };
  Values inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = convert(inputs[i], dtypes[i]);
  Values outputs = Builder::current().emit_like(node, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = convert(outputs[i], node.output(i).dtype());
  return outputs;
}

}  // namespace pt2onnx::legalize
