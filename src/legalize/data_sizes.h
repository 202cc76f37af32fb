#pragma once

#include <unordered_set>

#include "graph/graph.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::legalize {

/// Tells what the values of the inputs reach from what their sizes alone do. It has to see the nodes in their order.
class DataDependence {
 public:
  /// Returns whether the node is the first to have a size that the data decides.
  bool visit(const Node& node);
  bool is_data(Value value) const { return value && data_.contains(&value.node()); }

 private:
  std::unordered_set<const Node*> data_;
  std::unordered_set<const DimAtom*> seen_;
};

}  // namespace pt2onnx::legalize
