#include "hooks/standard_nodes.h"

#include <algorithm>

#include "graph/builder.h"
#include "hooks/call_site.h"
#include "onnx/schemas.h"

namespace pt2onnx::hooks {
namespace {

std::optional<Op> op_named(std::string_view type) {
  for (int index = 0; index < static_cast<int>(Op::kInput); ++index) {
    if (to_string(static_cast<Op>(index)) == type) return static_cast<Op>(index);
  }
  return std::nullopt;
}

const onnx_format::OnnxSchema::AttributeInfo* find_attribute(const onnx_format::OnnxSchema& schema,
                                                             std::string_view name) {
  const auto found = std::find_if(schema.attributes.begin(), schema.attributes.end(),
                                  [&](const auto& attribute) { return attribute.name == name; });
  return found == schema.attributes.end() ? nullptr : &*found;
}

bool have_same_default(const onnx_format::OnnxSchema::AttributeInfo& a,
                       const onnx_format::OnnxSchema::AttributeInfo& b) {
  if (!a.default_value || !b.default_value) return true;
  return a.default_value->ints == b.default_value->ints && a.default_value->floats == b.default_value->floats &&
         a.default_value->strings == b.default_value->strings;
}

/// Versions of an operator mostly add dtypes, options, and inputs in place of attributes. The few that changed what
/// a node computes also changed a default or moved an input, but for RoiAlign and GroupNormalization.
bool changes_meaning(std::string_view type, const onnx_format::OnnxSchema& from, const onnx_format::OnnxSchema& to) {
  if (from.since_version == to.since_version) return false;
  const auto crosses = [&](int version) { return (from.since_version < version) != (to.since_version < version); };
  if ((type == "RoiAlign" && crosses(16)) || (type == "GroupNormalization" && crosses(21))) return true;
  if ((type == "Resize" && crosses(11)) || (type == "DFT" && crosses(20))) return true;
  return std::any_of(from.attributes.begin(), from.attributes.end(), [&](const auto& attribute) {
    const auto* other = find_attribute(to, attribute.name);
    return other != nullptr && !have_same_default(attribute, *other);
  });
}

/// Moves an attribute to the input that has taken its place, as `axes` has in reductions.
bool move_to_input(const Attribute& attribute, const onnx_format::OnnxSchema& schema, Values& inputs) {
  const std::string name = attribute.name == "value" ? "constant_value" : attribute.name;
  const auto found =
      std::find_if(schema.inputs.begin(), schema.inputs.end(), [&](const auto& input) { return input.name == name; });
  const bool is_float = attribute.kind == Attribute::Kind::kFloat;
  if (found == schema.inputs.end() || inputs.empty() || !inputs[0]) return false;
  if (!is_float && attribute.kind != Attribute::Kind::kInts) return false;
  const size_t index = found - schema.inputs.begin();
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = Builder::current().add_constant(
      is_float ? Constant::from_doubles(inputs[0].dtype(), {}, attribute.floats)
               : Constant::from_ints(DType::kInt64, {std::ssize(attribute.ints)}, attribute.ints));
  return true;
}

/// The builder allows any dtype anywhere, and would hide a mistake that ONNX's checker reports.
bool dtypes_agree(const Values& inputs, const onnx_format::OnnxSchema& schema) {
  std::map<std::string_view, DType> bound;
  for (size_t i = 0; i < inputs.size() && !schema.inputs.empty(); ++i) {
    const onnx_format::OnnxSchema::Parameter& parameter = schema.inputs[std::min(i, schema.inputs.size() - 1)];
    if (inputs[i] && bound.try_emplace(parameter.type_variable, inputs[i].dtype()).first->second != inputs[i].dtype()) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Values> adopt(StandardNode node) {
  if (node.type == "CastLike" && node.inputs.size() == 2 && node.inputs[1]) {
    node.type = "Cast";
    node.attributes.push_back(Attribute::of("to", node.inputs[1].dtype()));
    node.inputs.pop_back();
  }
  const std::optional<Op> op = op_named(node.type);
  const onnx_format::OnnxSchema* pinned = onnx_format::find_onnx_schema(node.type, kPinnedOpset);
  const onnx_format::OnnxSchema* written = onnx_format::find_onnx_schema(node.type, node.opset);
  if (!op || pinned == nullptr || (written != nullptr && changes_meaning(node.type, *written, *pinned))) return {};

  Node adopted{.op = *op, .inputs = std::move(node.inputs)};
  for (const auto& attribute : pinned->attributes) {
    if (attribute.default_value) adopted.set(*attribute.default_value);
  }
  for (Attribute& attribute : node.attributes) {
    if (const auto* known = find_attribute(*pinned, attribute.name)) {
      if (known->default_value && known->default_value->kind != attribute.kind) return {};
      adopted.set(std::move(attribute));
    } else if (!move_to_input(attribute, *pinned, adopted.inputs)) {
      return {};
    }
  }
  if (!dtypes_agree(adopted.inputs, *pinned)) return {};
  try {
    Values outputs = Builder::current().emit(std::move(adopted));
    if (outputs.size() >= node.output_count) return outputs;
  } catch (const Error&) {
    // It is outside what the builder infers, such as axes that are not constant. The checker will judge it.
  }
  return {};
}

void check_can_pass_through(const StandardNode& node, int target) {
  const onnx_format::OnnxSchema* wanted = onnx_format::find_onnx_schema(node.type, target);
  if (wanted == nullptr) throw Error(kBadLowering, "opset {} has no operator `{}`", target, node.type);
  const onnx_format::OnnxSchema* written = onnx_format::find_onnx_schema(node.type, node.opset);
  if (written == nullptr || !changes_meaning(node.type, *written, *wanted)) return;
  throw Error(kBadLowering, "`{}` was written for opset {}, and means something else in opset {}", node.type,
              node.opset, target)
      .help("add a lowering for opset {}", target);
}

}  // namespace pt2onnx::hooks
