#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace pt2onnx::legalize {

/// The least finite number of the dtype in which kernels compare. Masks use it in place of -inf.
double least_finite(DType dtype);

/// Whether a positive number was added to the value or bounds it, as an epsilon does a variance.
bool is_kept_from_zero(Value value);

/// Searches back from values, as far as the learned layers, for a source of NaN or of an infinity.
class SpecialSources {
 public:
  bool reach(Value value);

 private:
  std::unordered_map<const Node*, bool> is_reached_;
};

}  // namespace pt2onnx::legalize
