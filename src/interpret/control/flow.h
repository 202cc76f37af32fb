#pragma once

// Branches and loops that the inputs decide. Whatever their bodies change in the heap comes out of the ONNX node.

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "interpret/interpret.h"
#include "interpret/values/heap.h"
#include "support/function_ref.h"

namespace pt2onnx::interpret {

class ControlFlow {
 public:
  /// Bodies may be run more than once, and `uses` is kept from counting the repeats.
  explicit ControlFlow(std::map<std::string, OperatorUse>& uses) : uses_(uses) {}

  /// The condition, made known if the enclosing branches and the checks so far settle it.
  static Scalar decided(const Scalar& condition);
  /// The result of the side that the condition selects. A side that raises is taken never to be selected,
  /// which is checked if it raises only under assumptions of its own.
  Item if_else(const Scalar& condition, FunctionRef<Item()> then_side, FunctionRef<Item()> else_side);
  /// Runs `body` at most `count` times, while the condition holds. It returns the next condition.
  void repeat_while(std::optional<Dim> count, const Scalar& condition, FunctionRef<Scalar(Dim iteration)> body);
  /// Calls `use` with each choice among the items replaced by its alternative, in a branch for each.
  Item for_alternatives(const Items& items, FunctionRef<Item(const Items&)> use);

  std::set<std::string> branches;  // As in Interpretation.

 private:
  struct Side;
  class LoopBuilder;

  static Side try_side(const Condition& condition, FunctionRef<Item()> body);
  bool try_sketch(LoopBuilder& loop);
  Item from_alternative(const Items& items, size_t position, size_t first, FunctionRef<Item(const Items&)> use);

  std::map<std::string, OperatorUse>& uses_;
  bool is_sketching_ = false;
};

/// For a block that raised: the model need not raise there unless the block's checks hold, so the graph must stay out.
void check_is_skipped(const Block& raised, const Condition& is_entered);

}  // namespace pt2onnx::interpret
