#include "onnx/skeleton.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "onnx/names.h"
#include "onnx/protos.h"
#include "onnx/schema_registry.h"
#include "support/printable.h"
#include "support/version.h"
#include "tensor/packing.h"

namespace pt2onnx::onnx_format {
namespace {

// Protobuf parsers stop at 100 nested messages, and each subgraph takes three.
constexpr int kDeepestSubgraph = 30;
constexpr int kFirstOpsetWithSequenceIdentity = 14;
// Until this IR version, every initializer must be an input too.
constexpr int kFirstIrWithConstantInitializers = 4;
constexpr int kFirstIrWithNodeMetadata = 10;

int ir_version_for_opset(int opset) {
  constexpr int kOldestIr = 3;
  constexpr int kFirstOpsetOfEachNewerIr[] = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
  return kOldestIr +
         static_cast<int>(std::count_if(std::begin(kFirstOpsetOfEachNewerIr), std::end(kFirstOpsetOfEachNewerIr),
                                        [&](int first) { return first <= opset; }));
}

int ir_version_for_dtype(DType dtype) {
  if (dtype == DType::kFloat8E8M0) return 12;
  if (is_floating(dtype) && byte_width(dtype) == 1) return 9;
  return dtype == DType::kBFloat16 ? 4 : 3;
}

// Shape inference, ours and the runtimes', reads lists of sizes and small scales, so those stay with the nodes.
bool is_streamed(const Constant& tensor, bool is_named) {
  if (tensor.dtype() == DType::kInt64 && tensor.sizes().size() == 1) return tensor.byte_size() > (64 << 10);
  const bool is_matrix = is_floating(tensor.dtype()) && tensor.sizes().size() >= 2;
  return tensor.byte_size() > (is_named && is_matrix ? 0 : 1024);
}

ModelSummary::Port summarise(const onnx::ValueInfoProto& proto, const ValueType& type) {
  ModelSummary::Port port{.name = proto.name(), .dtype = type.dtype, .is_sequence = type.is_sequence};
  const onnx::TypeProto& item = type.is_sequence ? proto.type().sequence_type().elem_type() : proto.type();
  for (const auto& size : item.tensor_type().shape().dim()) {
    const std::string name = size.has_dim_param() ? size.dim_param() : "?";
    port.shape.push_back(size.has_dim_value() ? std::to_string(size.dim_value()) : name);
  }
  return port;
}

using OpaqueWeights = ModelOptions::OpaqueWeights;

class SkeletonBuilder {
 public:
  SkeletonBuilder(Skeleton& skeleton, Graph& graph, int opset, const ModelOptions& options)
      : skeleton_(skeleton),
        main_(*skeleton.model.mutable_graph()),
        graph_(graph),
        opset_(opset),
        options_(options),
        nodes_(schedule(graph)),
        names_(graph, nodes_),
        node_names_(options.names_nodes_by_modules) {}

  void build() {
    skeleton_.summary.ir_version = lowest_ir_version();
    main_.set_name("main");
    for (const Value input : graph_.main().inputs) add_input(names_.of(input), input.type());
    for (const Node* node : nodes_) {
      if (node->op == Op::kWeight) add_weight(*node);
    }
    add_nodes(main_, graph_.main(), 0);
    add_main_outputs();
    add_header();
  }

 private:
  int lowest_ir_version() const {
    int version = ir_version_for_opset(opset_);
    for (const Value input : graph_.main().inputs) version = std::max(version, ir_version_for_dtype(input.dtype()));
    for (const Node* node : nodes_) {
      for (const Value value : node->outputs) {
        if (value) version = std::max(version, ir_version_for_dtype(value.dtype()));
      }
    }
    return version;
  }

  void add_header() {
    onnx::ModelProto& model = skeleton_.model;
    model.set_ir_version(skeleton_.summary.ir_version);
    model.set_producer_name("pt2onnx");
    model.set_producer_version(kVersion);
    for (const std::string& domain : domains_) {
      skeleton_.summary.domains.insert(domain);
      const auto custom = options_.custom_opsets.find(domain);
      onnx::OperatorSetIdProto& entry = *model.add_opset_import();
      entry.set_domain(domain);
      entry.set_version(domain.empty() ? opset_ : custom != options_.custom_opsets.end() ? custom->second : 1);
    }
    for (const auto& [key, value] : options_.metadata) {
      onnx::StringStringEntryProto& entry = *model.add_metadata_props();
      entry.set_key(valid_utf8(key));
      entry.set_value(valid_utf8(value));
    }
  }

  void add_input(const std::string& name, const ValueType& type) {
    onnx::ValueInfoProto& input = *main_.add_input();
    fill(input, name, type, &axis_names_);
    skeleton_.summary.inputs.push_back(summarise(input, type));
  }

  void add_weight(const Node& node) {
    const Value value = node.output();
    const bool is_named = !value.data().name.empty();
    const std::string& name = is_named ? names_.of(value) : names_.assign(value, next_constant_name());
    if (node.is_opaque && options_.opaque_weights == OpaqueWeights::kInputs) return add_input(name, value.type());
    add_initializer(name, *node.weight, is_named,
                    node.is_opaque && options_.opaque_weights == OpaqueWeights::kInitializersAndInputs);
  }

  std::string next_constant_name() { return fmt::format("const_{}", constants_++); }

  void add_initializer(const std::string& name, const Constant& tensor, bool is_named, bool is_input) {
    is_input = is_input || options_.all_initializers_are_inputs ||
               skeleton_.summary.ir_version < kFirstIrWithConstantInitializers;
    if (is_input) fill(*main_.add_input(), name, {tensor.dtype(), to_shape(tensor.sizes())});
    if (is_streamed(tensor, is_named)) {
      skeleton_.streamed_weights.push_back({name, tensor, is_input});
    } else {
      fill(*main_.add_initializer(), name, tensor);
    }
    ++skeleton_.summary.weight_count;
    skeleton_.summary.weight_bytes += tensor.byte_size();
  }

  onnx::NodeProto& begin_node(onnx::GraphProto& proto, std::string_view op_type, const Node& source) {
    const std::string& module_path = source.location->module_path;
    onnx::NodeProto& node = *proto.add_node();
    node.set_op_type(std::string(op_type));
    node.set_name(node_names_.next(op_type, module_path));
    ++skeleton_.summary.node_counts[node.op_type()];
    if (module_path.empty()) return node;
    if (skeleton_.summary.ir_version < kFirstIrWithNodeMetadata) {
      node.set_doc_string("namespace: " + module_namespace(module_path));
    } else {
      onnx::StringStringEntryProto& entry = *node.add_metadata_props();
      entry.set_key("namespace");
      entry.set_value(module_namespace(module_path));
    }
    return node;
  }

  void add_nodes(onnx::GraphProto& proto, const Block& block, int depth) {
    if (depth > kDeepestSubgraph) {
      refuse("branches and loops nest more than {} deep, which no ONNX runtime can load", kDeepestSubgraph);
    }
    for (const Value output : block.outputs) {
      if (output.node().scope == &block) outputs_.insert(&output.data());
    }
    for (const Node* node : block.nodes) add_node(proto, *node, depth);
  }

  void add_node(onnx::GraphProto& proto, const Node& node, int depth) {
    if (node.op == Op::kCheck) return add_check(proto, node);
    ensure(node.op < Op::kInput || node.op == Op::kCustom, "a {} node reached the writer", to_string(node.op));
    onnx::NodeProto& written = begin_node(proto, node.op_type(), node);
    size_t inputs = node.inputs.size();
    while (node.op != Op::kLoop && inputs > 0 && !node.inputs[inputs - 1]) --inputs;
    for (size_t i = 0; i < inputs; ++i) written.add_input(node.inputs[i] ? names_.of(node.inputs[i]) : "");
    const size_t outputs = needed_outputs(node);
    for (size_t i = 0; i < outputs; ++i) {
      const std::string proposal = written.name() + "_out" + (outputs > 1 ? std::to_string(i) : "");
      written.add_output(node.outputs[i] ? names_.assign(node.outputs[i], proposal) : "");
    }
    for (const Attribute& attribute : node.attributes) fill(*written.add_attribute(), attribute);
    for (size_t i = 0; i < node.blocks.size(); ++i) {
      const char* role = node.op != Op::kIf ? "body" : i == 0 ? "then_branch" : "else_branch";
      add_subgraph(written, role, *node.blocks[i], depth + 1);
    }
    if (node.op == Op::kCustom) note_custom(written, node);
    // Nobody knows the types within a user's lowering, and 4-bit integers are not the dtype that the graph has.
    const Constant* first = node.input(0).constant();
    if (node.is_opaque || (first != nullptr && int4_sizes(*first) && !is_floating(node.output().dtype()))) return;
    for (size_t i = 0; i < outputs; ++i) {
      if (node.outputs[i] && (node.outputs[i].data().uses > 0 || !node.domain.empty())) declare(proto, node.outputs[i]);
    }
  }

  // A runtime's error holds the name of the node that failed.
  void add_check(onnx::GraphProto& proto, const Node& node) {
    onnx::NodeProto& written = begin_node(proto, "Gather", node);
    for (const Value input : node.inputs) written.add_input(names_.of(input));
    written.add_output(names_.assign(node.output(), written.name() + "_out"));
    if (const Attribute* name = node.find("name")) written.set_name(valid_utf8(name->strings.front()));
    declare(proto, node.output());
  }

  void declare(onnx::GraphProto& proto, Value value) {
    if (outputs_.contains(&value.data())) return;
    onnx::ValueInfoProto& info = *proto.add_value_info();
    fill(info, names_.of(value), value.type());
    // An empty list has items of any rank, and libonnx cannot merge that with a shape.
    if (value.is_sequence())
      return info.mutable_type()->mutable_sequence_type()->mutable_elem_type()->mutable_tensor_type()->clear_shape();
    auto& sizes = *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    for (int axis = 0; axis < sizes.size(); ++axis) {
      const Dim size = value.size(axis);
      if (const auto name = size.is_static() ? std::nullopt : axis_names_.find(size)) sizes[axis].set_dim_param(*name);
    }
  }

  // Runtimes skip the work for an optional output that is left off.
  size_t needed_outputs(const Node& node) const {
    size_t count = node.outputs.size();
    if (count == 1 || node.op == Op::kCustom || node.op == Op::kBatchNormalization) return count;
    const onnx::OpSchema* schema = schema_registry().GetSchema(std::string(node.op_type()), opset_);
    if (schema == nullptr || std::ssize(schema->outputs()) != schema->max_output()) return count;
    const auto is_spare = [&](size_t i) {
      const bool is_used = node.outputs[i] && node.outputs[i].data().uses > 0;
      return !is_used && i >= static_cast<size_t>(schema->min_output());
    };
    while (count > 1 && is_spare(count - 1)) --count;
    return count;
  }

  void note_custom(onnx::NodeProto& written, const Node& node) {
    skeleton_.custom_nodes.push_back(written.name());
    if (node.domain.empty()) return;
    written.set_domain(node.domain);
    domains_.insert(node.domain);
  }

  void add_subgraph(onnx::NodeProto& owner, const char* role, const Block& block, int depth) {
    onnx::AttributeProto& attribute = *owner.add_attribute();
    attribute.set_name(role);
    attribute.set_type(onnx::AttributeProto::GRAPH);
    onnx::GraphProto& proto = *attribute.mutable_g();
    proto.set_name(fmt::format("{}_{}", owner.name(), role));
    for (size_t i = 0; i < block.inputs.size(); ++i) {
      const Value input = block.inputs[i];
      fill(*proto.add_input(), names_.assign(input, fmt::format("{}_in{}", owner.name(), i)), input.type());
    }
    add_nodes(proto, block, depth);

    // Each output of a subgraph must come from a node of its own.
    const std::unordered_set<const Node*> own_nodes(block.nodes.begin(), block.nodes.end());
    std::unordered_set<const ValueData*> given;
    for (const Value value : block.outputs) {
      std::string name = names_.of(value);
      if (!own_nodes.contains(&value.node()) || !given.insert(&value.data()).second) {
        name = names_.fresh(fmt::format("{}_out{}", proto.name(), proto.output_size()));
        add_copy(proto, value, name);
      }
      fill(*proto.add_output(), name, value.type());
    }
  }

  void add_main_outputs() {
    const Values& outputs = graph_.main().outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = names_.of_output(i);
      if (name != names_.of(outputs[i])) add_copy(main_, outputs[i], name);
      onnx::ValueInfoProto& output = *main_.add_output();
      fill(output, name, outputs[i].type(), &axis_names_);
      rename_axes(output);
      skeleton_.summary.outputs.push_back(summarise(output, outputs[i].type()));
    }
  }

  void rename_axes(onnx::ValueInfoProto& output) const {
    const auto names = options_.output_axis_names.find(output.name());
    if (names == options_.output_axis_names.end() || !output.type().has_tensor_type()) return;
    onnx::TensorShapeProto& shape = *output.mutable_type()->mutable_tensor_type()->mutable_shape();
    for (const auto& [signed_axis, name] : names->second) {
      const auto axis = static_cast<int>(signed_axis < 0 ? signed_axis + shape.dim_size() : signed_axis);
      if (axis < 0 || axis >= shape.dim_size() || shape.dim(axis).has_dim_value()) continue;
      shape.mutable_dim(axis)->set_dim_param(name);
    }
  }

  void add_copy(onnx::GraphProto& proto, Value value, const std::string& name) {
    const auto add = [&](std::string_view op_type, const std::vector<std::string>& inputs, const std::string& output) {
      onnx::NodeProto& node = begin_node(proto, op_type, value.node());
      for (const std::string& input : inputs) node.add_input(input);
      node.add_output(output);
    };
    if (!value.is_sequence() || opset_ >= kFirstOpsetWithSequenceIdentity) {
      return add("Identity", {names_.of(value)}, name);
    }
    Ints sizes;
    for (const Dim size : value.shape()) sizes.push_back(size.is_static() ? size.value() : 0);
    const std::vector<std::byte> zeros(
        static_cast<size_t>(product(to_shape(sizes)).value() * byte_width(value.dtype())));
    const std::string filler = names_.fresh(next_constant_name());
    const std::string longer = names_.fresh(name + "_longer");
    add_initializer(filler, Constant::from_bytes(value.dtype(), sizes, zeros), false, false);
    add("SequenceInsert", {names_.of(value), filler}, longer);
    add("SequenceErase", {longer}, name);
  }

  Skeleton& skeleton_;
  onnx::GraphProto& main_;
  const Graph& graph_;
  int opset_;
  const ModelOptions& options_;
  std::vector<Node*> nodes_;
  ValueNames names_;
  NodeNames node_names_;
  std::unordered_set<const ValueData*> outputs_;  // Of any block.
  AxisNames axis_names_;
  std::set<std::string> domains_ = {""};
  int64_t constants_ = 0;
};

}  // namespace

Skeleton::Skeleton(Graph& graph, int opset, const ModelOptions& options)
    : model(*google::protobuf::Arena::CreateMessage<onnx::ModelProto>(&arena)) {
  SkeletonBuilder(*this, graph, opset, options).build();
}

}  // namespace pt2onnx::onnx_format
