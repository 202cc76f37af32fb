#pragma once

#include <string>
#include <vector>

#include "interpret/values/item.h"

namespace pt2onnx::interpret {

/// Collects the graph's outputs from the model's results.
class Outputs {
 public:
  /// Adds the tensors and numbers in a result as they are now, in PyTorch's order. The name may be empty.
  void add(const Item& result, const std::string& name);
  void append(const Outputs& others) {
    outputs_.insert(outputs_.end(), others.outputs_.begin(), others.outputs_.end());
  }
  /// Those added so far.
  Values values() const;
  /// Gives them to the builder. The user's names replace the first ones.
  void emit(const std::vector<std::string>& given_names) const;

 private:
  struct Output {
    std::string name;
    Value value;  // Absent after an error.
  };

  void add_parts(const Item& result, const std::string& name);

  std::vector<Output> outputs_;
};

}  // namespace pt2onnx::interpret
