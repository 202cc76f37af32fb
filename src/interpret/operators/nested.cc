#include "interpret/operators/nested.h"

#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"
#include "lower/dispatch.h"

namespace pt2onnx::interpret {
namespace {

constexpr std::string_view kAlignmentCheck = "aten::_nested_tensor_from_mask_left_aligned";
constexpr std::string_view kPack = "aten::_nested_tensor_from_mask";
constexpr std::string_view kUnpack = "aten::to_padded_tensor";
constexpr std::string_view kLayer = "aten::_transformer_encoder_layer_fwd";

Item nested_tensor(Value padded, Value attended, Value kept) {
  Tensor* tensor = new_contiguous_tensor(padded);
  tensor->attended = attended;
  tensor->kept = kept;
  return tensor;
}

/// The encoder packs a batch only if all padding comes last, and that changes nothing but what the padded positions
/// hold in the end. So we always say that it does, and decide at run time whether to keep those positions.
Item pack(const BoundCall& call) {
  const Value mask = read(call["mask"].tensor()).value();
  const Value has_gap = ~slice(mask, 1, 0, -1) & slice(mask, 1, 1, INT64_MAX);
  return nested_tensor(read(call["t"].tensor()).value(), mask, mask | lower::call("any", {has_gap}).value());
}

Item unpack_to_padded(const BoundCall& call) {
  const Tensor& nested = call.arguments.front().tensor();
  if (!nested.attended || call["output_size"].is_none())
    refuse("nested tensors are only supported within nn.TransformerEncoder");
  return new_contiguous_tensor(where(unsqueeze(nested.kept, {2}), read(nested.view), number_of(call["padding"])));
}

Item encode(const BoundCall& call, const Tensor& nested) {
  constexpr int64_t kKeyPaddingMask = 1;
  const Schema& schema = *call.schema;
  const std::optional<lower::Implementation> implementation = lower::find_implementation(schema);
  ensure(implementation.has_value(), "{} has no lowering", schema.name);
  lower::Operands operands;
  for (const Item& argument : call.arguments) operands.push_back(operand_of(argument));
  operands[schema.index_of("mask").value()] = ~nested.attended;
  operands[schema.index_of("mask_type").value()] = kKeyPaddingMask;
  return nested_tensor(dispatch(schema, *implementation, operands).value(), nested.attended, nested.kept);
}

}  // namespace

bool is_nested_operator(std::string_view name) { return name == kAlignmentCheck || name == kPack || name == kUnpack; }

std::optional<Item> call_on_nested(const BoundCall& call) {
  const std::string& name = call.schema->name;
  if (name == kAlignmentCheck) return true;
  if (name == kPack) return pack(call);
  if (name == kUnpack) return unpack_to_padded(call);
  if (name == kLayer && call.arguments.front().tensor().attended) return encode(call, call.arguments.front().tensor());
  return std::nullopt;
}

}  // namespace pt2onnx::interpret
