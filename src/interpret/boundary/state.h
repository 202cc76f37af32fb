#pragma once

// What a model changes beside returning results: its buffers, its other attributes and its inputs.

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "interpret/interpret.h"
#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {

inline constexpr Code kDroppedChange{"dropped-change"};
inline constexpr Code kUnpassableState{"unpassable-state"};

class State {
 public:
  /// `as_io` is the option `state_as_io`.
  State(const StatePlan& plan, std::optional<bool> as_io) : plan_(plan), as_io_(as_io) {}

  /// `name` is the graph's for it, and `parameter` the model's.
  void watch_input(const std::string& name, const std::string& parameter, Tensor* tensor);
  /// Makes the cell hold an input of the graph instead, if the plan has it.
  void watch_attribute(const std::string& name, Cell& cell);
  /// Notes that the program looks at an attribute.
  void note_read(const Cell& cell);
  /// Overwrites a watched tensor, as a functional graph of torch.export asks through its outputs.
  void update(const std::string& name, Value value);
  /// Gives a watched attribute another value.
  void assign(const std::string& name, const Item& item);

  /// The plan that this run has shown to be needed, if it is another. `results` are all that the graph gives so far.
  std::optional<StatePlan> revised_plan(const Values& results) const;
  /// The new values, with their names. It warns of what is dropped, and refuses state that cannot be passed.
  std::vector<std::pair<std::string, Item>> finish() const;

 private:
  struct Watched {
    std::string name;
    bool is_input = false;
    Item initial = {};
    Item contents = {};      // What the initial tensor's storage, or the list or dict, held.
    Cell* holder = nullptr;  // An attribute, which may be assigned something else.
    Value input = {};        // The graph's input for an attribute.
    bool is_read = false;

    const Item& final() const { return holder != nullptr ? holder->item : initial; }
    bool is_changed() const;
    bool can_be_passed() const;
    /// Whether it starts as an empty tensor, which only stands for "no state yet".
    bool is_placeholder() const;
  };

  void watch(Watched watched, const std::string& key);
  StatePlan with_all_changes() const;
  StatePlan with_reaching_changes(const Values& results) const;

  const StatePlan& plan_;
  std::optional<bool> as_io_;
  std::deque<Watched> watched_;
  std::unordered_map<const Cell*, Watched*> by_holder_;
  std::unordered_map<std::string, Tensor*> tensors_;
  std::unordered_set<const View*> views_;
};

}  // namespace pt2onnx::interpret
