#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace pt2onnx {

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
  std::unordered_set<std::string> taken_;
  std::vector<std::string> outputs_;
};

/// Names the dynamic axes of the model's inputs and outputs, so that equal names mean equal sizes.
class AxisNames {
 public:
  /// An expression over the inputs' axes where there is a short one, such as `2*batch`, or else `<value>_dim<axis>`.
  std::string of(Dim size, const std::string& value_name, size_t axis);

 private:
  std::unordered_map<const DimExpr*, std::string> names_;
};

}  // namespace pt2onnx
