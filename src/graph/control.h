#pragma once

#include <optional>

#include "graph/value.h"
#include "support/function_ref.h"

namespace pt2onnx::inline graph {

struct Block;

/// While it lives, nodes go into a new block nested in the current one. An unfinished block leaves no trace.
class BlockScope {
 public:
  BlockScope();
  /// Goes on building a block that was begun before, to add the outputs that its sibling showed to be needed.
  explicit BlockScope(Block* block);
  ~BlockScope();
  BlockScope(const BlockScope&) = delete;
  BlockScope& operator=(const BlockScope&) = delete;

  /// Each `Dim::unknown()` in the type becomes a new symbol.
  Value add_input(const ValueType& type);
  Block* finish(Values outputs);
  Block* block() const { return block_; }

 private:
  Block* block_;
  Block* outer_;
};

/// These two also close the blocks' checks. Paired outputs must agree in dtype and rank.
Values emit_if(Value condition, Block* then_block, Block* else_block);
/// ONNX's Loop. The body takes (iteration, condition, carried...) and gives (condition, carried..., scanned...).
Values emit_loop(MaybeValue count, MaybeValue condition, const Values& initial, Block* body);
/// The narrowest type that holds both, with `Dim::unknown()` where sizes differ. None if dtypes or ranks do.
std::optional<ValueType> common_type(const ValueType& a, const ValueType& b);

/// An If, or just one side when the condition is known.
Values branch(Value condition, FunctionRef<Values()> then_side, FunctionRef<Values()> else_side);

struct LoopStep {
  Values carried = {};
  Values scanned = {};    // Stacked along a new first axis.
  Value keep_going = {};  // Absent means true.
};

/// A Loop that runs at most `count` times, and while the condition holds. It returns the carried values, then the
/// scanned ones. The body is built again, with wider types, if it changes the size of a carried value.
Values loop(std::optional<Dim> count, MaybeValue condition, const Values& initial,
            FunctionRef<LoopStep(Dim iteration, const Values& carried)> body);

/// Applies `step` to the state `count` times: unrolled if that is a small known number, else as a Loop.
Values repeat(Dim count, const Values& initial, FunctionRef<Values(Dim iteration, const Values& state)> step);

}  // namespace pt2onnx::inline graph
