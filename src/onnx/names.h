#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "support/hash_index.h"

namespace pt2onnx::onnx_format {

/// Gives every value of a graph a name of its own. The model's names come first: inputs, outputs, then weights.
class ValueNames {
 public:
  /// `nodes` is the graph's schedule.
  ValueNames(const Graph& graph, const std::vector<Node*>& nodes);

  const std::string& of(Value value) const { return names_.at(&value.data()); }
  /// The name of the main graph's output at `index`. It differs from its value's when that is also something else.
  const std::string& of_output(size_t index) const { return outputs_[index]; }
  /// Names the value after `proposal`, unless it has a name.
  const std::string& assign(Value value, const std::string& proposal);
  /// A name after `proposal` that no value has.
  std::string fresh(const std::string& proposal);

 private:
  std::unordered_map<const ValueData*, std::string> names_;
  HashIndex<bool> taken_;  // A clash of hashes would only cost a name a needless suffix.
  std::vector<std::string> outputs_;
};

/// Names the dynamic axes of the model's inputs and outputs, so that equal names mean equal sizes.
class AxisNames {
 public:
  /// An expression over the inputs' axes where there is a short one, such as `2*batch`, or else `<value>_dim<axis>`.
  std::string of(Dim size, const std::string& value_name, size_t axis);
  /// For an inner value: the name that the size has been given, or else its expression if that is short.
  std::optional<std::string> find(Dim size);

 private:
  std::unordered_map<const DimExpr*, std::string> names_;
  std::unordered_map<const DimExpr*, std::optional<std::string>> spellings_;
};

class NodeNames {
 public:
  explicit NodeNames(bool by_modules) : by_modules_(by_modules) {}

  /// `Conv_7`, or `/layer1/0/conv1/Conv`, which is numbered only among its like in that module.
  std::string next(std::string_view op_type, const std::string& module_path);

 private:
  bool by_modules_;
  int64_t count_ = 0;
  std::unordered_map<std::string, int64_t> repeats_;
};

/// The modules around a node as graph viewers nest them: `layer1/layer1.0/layer1.0.conv1`.
std::string module_namespace(const std::string& module_path);

}  // namespace pt2onnx::onnx_format
