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

namespace pt2onnx::interpreter {

class ControlFlow {
 public:
  /// Bodies may be run more than once, and `uses` is kept from counting the repeats.
  explicit ControlFlow(std::map<std::string, OperatorUse>& uses) : uses_(uses) {}

  /// The condition, made known if an enclosing branch has tested it.
  Scalar decided(const Scalar& condition) const;
  /// The result of the side that the condition selects. A side that raises is taken never to be selected.
  Item if_else(const Scalar& condition, FunctionRef<Item()> then_side, FunctionRef<Item()> else_side);
  /// Runs `body` at most `count` times, while the condition holds. It returns the next condition.
  void repeat_while(std::optional<Dim> count, const Scalar& condition, FunctionRef<Scalar(Dim iteration)> body);
  /// Calls `use` with each choice among the items replaced by its alternative, in a branch for each.
  Item for_alternatives(const Items& items, FunctionRef<Item(const Items&)> use);

 private:
  struct Side;
  class LoopBuilder;

  std::optional<Side> try_side(Value condition, bool holds, FunctionRef<Item()> body);
  bool try_sketch(LoopBuilder& loop);
  Item from_alternative(const Items& items, size_t position, size_t first, FunctionRef<Item(const Items&)> use);

  std::map<std::string, OperatorUse>& uses_;
  std::vector<std::pair<Value, bool>> assumptions_;
  bool is_sketching_ = false;
};

}  // namespace pt2onnx::interpreter
