#pragma once

// The layers that are quantized, and the tensors between them that a calibration sees and that may get a pair.

#include <map>
#include <unordered_map>
#include <vector>

#include "quantize/channel_groups.h"

namespace pt2onnx::quantize {

class Placement {
 public:
  struct Activation : Survey::Activation {
    Value value;
  };

  /// Nodes that are replaced together: a layer, or a pool or a sum between layers, with the bias and Relu after it.
  struct Step {
    std::vector<const Node*> nodes;
    int layer = kNoIndex;
    std::vector<int> inputs = {};  // The activations that are the first node's first inputs.
    int result = kNoIndex;         // Set if all users get the rounded result.
    int result_group = kNoIndex;
  };

  Placement(Graph& graph, const Scheme& scheme);

  Survey survey() const;
  bool is_free(int group) const { return group != kNoIndex && group < groups.count(); }

  const Scheme& scheme;
  std::vector<WeightedLayer> layers;
  FreeGroups groups;
  std::vector<Activation> activations;
  std::vector<Step> steps;  // The layers' come first, in their order.
  /// Sums of a convolution's result and an activation, which is to be rounded there too.
  std::unordered_map<const Node*, std::pair<size_t, int>> skip_connections;

 private:
  int activation(Value value, int64_t axis);
  int find_activation(Value value) const;
  void round_result(Step& step, int64_t axis);
  void add_steps_between_layers(const Block& main);
  void add_skip_connections(const Block& main);
  void add_costly_groups();
  void allow_what_products_can_undo();

  std::map<std::pair<const ValueData*, int64_t>, int> indices_;
  std::unordered_map<const ValueData*, const Node*> clips_;  // A Relu or a Clip that is its input's only user.
  int group_count_ = 0;
};

}  // namespace pt2onnx::quantize
