#pragma once

// What a model changes beside returning results: its buffers, its other attributes and its inputs.

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "interpret/values/tensor.h"

namespace pt2onnx::interpreter {

inline constexpr Code kDroppedChange{"dropped-change"};

/// The attributes that are to be inputs of the graph, each with the axes on which the model changes its size.
using StateInputs = std::map<std::string, std::set<int64_t>>;

class State {
 public:
  explicit State(const StateInputs& inputs) : inputs_(inputs) {}

  /// `name` is the graph's for it, and `parameter` the model's.
  void watch_input(const std::string& name, const std::string& parameter, Tensor* tensor);
  /// Makes the cell hold an input of the graph instead, if it is one of the state's.
  void watch_attribute(const std::string& name, Cell& cell);
  /// Overwrites a watched tensor, as a functional graph of torch.export asks through its outputs.
  void update(const std::string& name, Value value);

  /// Adds the attributes that were changed. Returns whether there were new ones.
  bool extend(StateInputs& inputs) const;
  /// The new values, with their names. Without `as_outputs` there are none, and a warning says what is dropped.
  std::vector<std::pair<std::string, Item>> finish(bool as_outputs) const;

 private:
  struct Watched {
    std::string name;
    bool is_input = false;
    Item initial = {};
    Item contents = {};            // What the initial tensor's storage, or the list or dict, held.
    const Cell* holder = nullptr;  // An attribute, which may be assigned something else.

    const Item& final() const { return holder != nullptr ? holder->item : initial; }
    bool is_changed() const;
    bool can_be_passed() const;
  };

  void watch(Watched watched, const std::string& key);

  const StateInputs& inputs_;
  std::deque<Watched> watched_;
  std::unordered_map<std::string, Tensor*> tensors_;
  std::unordered_set<const View*> views_;
};

}  // namespace pt2onnx::interpreter
