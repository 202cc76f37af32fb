#pragma once

// Runs one pass on a graph in ONNX's text format, and gives the text that `--dump` writes.

#include <onnx/defs/parser.h>

#include <algorithm>
#include <map>
#include <string>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "hooks/standard_nodes.h"

namespace pt2onnx {

class GraphFromText {
 public:
  /// Such as `(float[n,3] x, float[1] w = {2}) => (y) { y = Mul(x, w) }`, in opset 23.
  explicit GraphFromText(const std::string& text) {
    onnx::GraphProto proto;
    const auto status = onnx::OnnxParser::Parse(proto, "graph " + text);
    ensure(status.IsOK(), "{}", status.ErrorMessage());
    for (const auto& tensor : proto.initializer()) values_[tensor.name()] = builder_.add_constant(constant(tensor));
    for (const auto& input : proto.input()) {
      if (!values_.contains(input.name())) values_[input.name()] = builder_.add_input(input.name(), type_of(input));
    }
    for (const auto& node : proto.node()) add(node);
    for (const auto& output : proto.output()) {
      graph_.main().outputs.push_back(values_.at(output.name()));
      graph_.output_names.push_back(output.name());
    }
  }

  std::string text() { return to_string(graph_); }

 private:
  static Constant constant(const onnx::TensorProto& tensor) {
    const DType dtype = dtype_from_onnx(tensor.data_type()).value();
    const Ints sizes(tensor.dims().begin(), tensor.dims().end());
    if (dtype == DType::kInt64) {
      return Constant::from_ints(dtype, sizes, Ints(tensor.int64_data().begin(), tensor.int64_data().end()));
    }
    const std::vector<double> items(tensor.float_data().begin(), tensor.float_data().end());
    return Constant::from_doubles(dtype, sizes, items);
  }

  static Attribute attribute(const onnx::AttributeProto& proto) {
    if (proto.has_i()) return Attribute::of(proto.name(), int64_t{proto.i()});
    if (proto.has_f()) return Attribute::of(proto.name(), double{proto.f()});
    if (proto.has_s()) return Attribute::of(proto.name(), std::string_view(proto.s()));
    return Attribute::of(proto.name(), Ints(proto.ints().begin(), proto.ints().end()));
  }

  ValueType type_of(const onnx::ValueInfoProto& input) {
    Shape shape;
    for (const auto& size : input.type().tensor_type().shape().dim()) {
      const std::string& name = size.dim_param();
      if (!name.empty() && !axes_.contains(name)) axes_.emplace(name, builder_.input_symbol(name));
      shape.push_back(name.empty() ? Dim(size.dim_value()) : axes_.at(name));
    }
    return {dtype_from_onnx(input.type().tensor_type().elem_type()).value(), shape};
  }

  void add(const onnx::NodeProto& proto) {
    hooks::StandardNode node{
        .type = proto.op_type(), .opset = 23, .output_count = static_cast<size_t>(proto.output_size())};
    for (const std::string& input : proto.input()) node.inputs.push_back(input.empty() ? Value() : values_.at(input));
    for (const auto& item : proto.attribute()) node.attributes.push_back(attribute(item));
    const Values outputs = adopt(std::move(node)).value();
    for (int i = 0; i < proto.output_size(); ++i) values_[proto.output(i)] = outputs[i];
  }

  Graph graph_;
  Diagnostics diagnostics_;
  Builder builder_{graph_, diagnostics_};
  std::map<std::string, Value> values_;
  std::map<std::string, Dim> axes_;
};

inline std::string unchanged(const std::string& text) { return GraphFromText(text).text(); }

inline std::string after(std::string_view name, const std::string& text, const ConvertOptions& given = {}) {
  const CompileOptions options = resolve(given);
  GraphFromText graph(text);
  const std::vector<Pass> passes = passes_for(options);
  const auto pass = std::find_if(passes.begin(), passes.end(), [&](const Pass& item) { return item.name == name; });
  ensure(pass != passes.end(), "there is no pass `{}`", name);
  pass->run(options);
  return graph.text();
}

}  // namespace pt2onnx
