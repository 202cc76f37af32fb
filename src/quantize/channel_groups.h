#pragma once

// Tensors whose channels can be multiplied by any positive factors at no cost: weights before them take the factors in,
// and weights after them take the factors out again. That is how outliers move from activations into weights.

#include <unordered_map>
#include <vector>

#include "quantize/calibration.h"
#include "quantize/scheme.h"

namespace pt2onnx::quantize {

class FreeGroups {
 public:
  /// The graph's schedule must be up to date.
  FreeGroups(const Graph& graph, const std::vector<WeightedLayer>& layers, const Scheme& scheme);

  int count() const { return count_; }
  /// `kNoIndex` if the value is in none.
  int group_of(Value value) const;
  /// The group that begins with this node, if that is a norm or a product with a vector, whose constants take factors.
  int group_begun_by(const Node& node) const;

 private:
  struct Member {
    int set;
    int64_t axis;
    int64_t followed_uses = 0;
  };

  Member* find(Value value);
  int root(int set);
  void begin(Value value, int64_t axis);
  void follow(const Node& node);
  void number_closed_sets();

  std::unordered_map<const ValueData*, Member> members_;
  std::vector<int> parents_;
  std::vector<int> groups_;  // By set.
  std::unordered_map<const Node*, int> gains_;
  int count_ = 0;
};

/// Whether no result but the first is used, as is usual for a MaxPool.
bool has_one_result(const Node& node);

}  // namespace pt2onnx::quantize
