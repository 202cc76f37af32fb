#pragma once

// Builds what takes the place of each step of a placement, within a rewrite.

#include <map>

#include "quantize/placement.h"

namespace pt2onnx::quantize {

class IntegerSteps {
 public:
  enum class Extent : uint8_t {
    kWholeModel,  // Steps pass integers to each other, and the tensors of free groups carry their factors.
    kOneLayer,    // Each step takes and gives what the float model has.
  };

  /// Without choices, weights are rounded to nearest and activations as the model runs.
  IntegerSteps(const Placement& placement, const Choices* choices, Extent extent)
      : placement_(placement), choices_(choices), extent_(extent) {}

  /// The result of the step's last node. Absent if it stays as it is.
  Value build(const Placement::Step& step);
  Value build_in_floats(const Placement::Step& step);
  /// The same for a node outside the steps.
  Value adapt(const Node& node);

 private:
  /// Integers, and the arguments of DequantizeLinear.
  struct Rounded {
    Value integers, scale, zero_point;
  };

  const Constant* factors(int group) const;
  /// The factors that the group's tensors have in the graph, and those that they lack there.
  const Constant* carried(int group) const;
  const Constant* lacking(int group) const { return carried(group) != nullptr ? nullptr : factors(group); }

  Value with_factors(int activation) const;
  Rounded round(Value x, int activation) const;
  Rounded rounded(int activation);
  Value dequantized(int activation);

  StoredMatrix& matrix_of(const Placement::Step& step);
  Value bias_of(const Placement::Step& step) const;
  Value convolve(const Placement::Step& step);
  Value multiply(const Placement::Step& step);
  Value build_first(const Placement::Step& step);

  const Placement& placement_;
  const Choices* choices_;
  Extent extent_;
  std::map<WeightedLayer::Key, StoredMatrix> matrices_;
  std::map<int, Rounded> results_;
};

}  // namespace pt2onnx::quantize
