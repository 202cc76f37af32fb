#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <cctype>

#include "onnx/protos.h"
#include "onnx/schema_registry.h"
#include "onnx/skeleton.h"
#include "tensor/packing.h"

namespace pt2onnx::onnx_format {
namespace {

constexpr Code kInvalidCustomNode{"invalid-custom-node"};

// What `check_model` does for a full check, but with our registry and without copying the model.
void check_fully(onnx::ModelProto& model) {
  std::unordered_map<std::string, int> opsets;
  for (const auto& entry : model.opset_import()) opsets[entry.domain()] = static_cast<int>(entry.version());
  onnx::checker::CheckerContext context;
  context.set_ir_version(static_cast<int>(model.ir_version()));
  context.set_opset_imports(std::move(opsets));
  context.set_schema_registry(&schema_registry());
  onnx::checker::check_graph(model.graph(), context, {});
  const onnx::ShapeInferenceOptions strict(/*check_type_val=*/true, /*strict_mode_val=*/1, /*data_prop_val=*/false);
  onnx::shape_inference::InferShapes(model, &schema_registry(), strict);
}

bool mentions(std::string_view text, const std::string& node_name) {
  for (size_t at = text.find(node_name); at != std::string_view::npos; at = text.find(node_name, at + 1)) {
    const size_t end = at + node_name.size();
    if (end == text.size() || std::isdigit(static_cast<unsigned char>(text[end])) == 0) return true;
  }
  return false;
}

}  // namespace

void check_skeleton(Skeleton& skeleton) {
  // To the checker, a weight whose values it cannot see is an input.
  for (const Skeleton::Weight& weight : skeleton.streamed_weights) {
    if (weight.is_input) continue;
    const std::optional<Ints> int4 = int4_sizes(weight.tensor);
    onnx::ValueInfoProto& input = *skeleton.model.mutable_graph()->add_input();
    fill(input, weight.name, {weight.tensor.dtype(), to_shape(int4.value_or(weight.tensor.sizes()))});
    if (int4) input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::INT4);
  }
  try {
    check_fully(skeleton.model);
  } catch (const std::runtime_error& error) {
    constexpr size_t kLongestMessage = 1000;  // One bad node makes all that follow it fail too.
    const std::string_view message = std::string_view(error.what()).substr(0, kLongestMessage);
    const bool is_custom = std::any_of(skeleton.custom_nodes.begin(), skeleton.custom_nodes.end(),
                                       [&](const std::string& name) { return mentions(message, name); });
    throw Error(is_custom ? kInvalidCustomNode : kInternalError, "the result fails ONNX's checker: {}", message);
  }
}

}  // namespace pt2onnx::onnx_format
