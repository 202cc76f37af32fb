#pragma once

#include <unordered_set>

#include "graph/value.h"

namespace pt2onnx::interpret {

/// The nodes that some values are computed from.
class Dependence {
 public:
  /// Without `through_sizes`, a tensor of which only the sizes are read does not count.
  explicit Dependence(bool through_sizes) : through_sizes_(through_sizes) {}

  void add(Value value);
  bool has(Value value) const { return nodes_.contains(&value.node()); }

 private:
  bool through_sizes_;
  std::unordered_set<const Node*> nodes_;
};

}  // namespace pt2onnx::interpret
