#include <onnx/checker.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <unordered_set>

#include "onnx/protos.h"
#include "onnx/schema_registry.h"
#include "onnx/skeleton.h"
#include "tensor/packing.h"

namespace pt2onnx::onnx_format {
namespace {

constexpr Code kInvalidCustomNode{"invalid-custom-node"};

void infer_strictly(onnx::ModelProto& model) {
  const onnx::ShapeInferenceOptions strict(/*check_type_val=*/true, /*strict_mode_val=*/1, /*data_prop_val=*/false);
  onnx::shape_inference::InferShapes(model, &schema_registry(), strict);
}

bool has_subgraph(const onnx::NodeProto& node) {
  return std::any_of(node.attribute().begin(), node.attribute().end(), [](const auto& item) { return item.has_g(); });
}

/// libonnx copies the types of the whole graph for each subgraph. So a graph with many is inferred in pieces.
class Pieces {
 public:
  static constexpr int kSubgraphsInEach = 8;

  explicit Pieces(const onnx::ModelProto& model) : model_(model) {
    const onnx::GraphProto& graph = model.graph();
    for (const auto* list : {&graph.input(), &graph.value_info(), &graph.output()}) {
      for (const onnx::ValueInfoProto& info : *list) types_[info.name()] = info;
    }
    for (const onnx::TensorProto& tensor : graph.initializer()) initializers_[tensor.name()] = &tensor;
  }

  void infer() {
    for (auto next = model_.graph().node().begin(), end = model_.graph().node().end(); next != end;) {
      onnx::ModelProto piece;
      piece.set_ir_version(model_.ir_version());
      *piece.mutable_opset_import() = model_.opset_import();
      onnx::GraphProto& graph = *piece.mutable_graph();
      declared_.clear();
      for (int subgraphs = 0; next != end && subgraphs < kSubgraphsInEach; ++next) {
        subgraphs += has_subgraph(*next) ? 1 : 0;
        declare_inputs(*next, graph);
        for (const std::string& name : next->output()) {
          if (declared_.insert(name).second && types_.contains(name)) *graph.add_value_info() = types_[name];
        }
        *graph.add_node() = *next;
      }
      infer_strictly(piece);
      for (const onnx::ValueInfoProto& info : graph.value_info()) types_[info.name()] = info;
    }
  }

 private:
  void declare_inputs(const onnx::NodeProto& node, onnx::GraphProto& piece) {
    for (const std::string& name : node.input()) {
      if (!declared_.insert(name).second) continue;
      if (types_.contains(name)) *piece.add_input() = types_[name];
      if (initializers_.contains(name)) *piece.add_initializer() = *initializers_[name];
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      for (const onnx::NodeProto& inner : attribute.g().node()) declare_inputs(inner, piece);
    }
  }

  const onnx::ModelProto& model_;
  std::unordered_map<std::string, onnx::ValueInfoProto> types_;
  std::unordered_map<std::string, const onnx::TensorProto*> initializers_;
  std::unordered_set<std::string> declared_;  // In the piece that is being built.
};

// What `check_model` does for a full check, but with our registry and without copying the model.
void check_fully(onnx::ModelProto& model) {
  std::unordered_map<std::string, int> opsets;
  for (const auto& entry : model.opset_import()) opsets[entry.domain()] = static_cast<int>(entry.version());
  onnx::checker::CheckerContext context;
  context.set_ir_version(static_cast<int>(model.ir_version()));
  context.set_opset_imports(std::move(opsets));
  context.set_schema_registry(&schema_registry());
  onnx::checker::check_graph(model.graph(), context, {});
  const auto& nodes = model.graph().node();
  if (std::count_if(nodes.begin(), nodes.end(), has_subgraph) <= Pieces::kSubgraphsInEach) return infer_strictly(model);
  Pieces(model).infer();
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
