#pragma once

// Where paths meet, after a branch or at the head of a loop, a variable may hold one of several items. A pattern says
// what those have in common. The parts in which they differ are passed through the If or the Loop as graph values.

#include <vector>

#include "interpret/values/heap.h"
#include "support/function_ref.h"

namespace pt2onnx::inline graph {
struct Block;
}

namespace pt2onnx::interpret {

inline constexpr Code kPathsDiffer{"paths-differ"};

/// The place around a branch or a loop.
struct Outside {
  Block* block = nullptr;
  int64_t time = 0;

  static Outside here();
  bool has(int64_t born) const { return born <= time; }
  bool has(Value value) const;
};

struct Pattern {
  Item::Kind kind = Item::Kind::kNone;
  Item item = {};         // The first item that it was taken from.
  bool is_fixed = false;  // It stands for just that item, which exists outside.
  Item failure = {};      // Set if the item's contents cannot be passed on.

  /// Of a number, a tensor, a storage's contents, a sequence, or a choice's selector.
  ValueType type = {};
  Value value = {};            // That of the first item, unless it is a number.
  int64_t least = INT64_MIN;   // Of an integer: 1, 0 or no bound.
  bool is_contiguous = false;  // Of a tensor.
  bool holds_numbers = false;  // Of a sequence.

  std::vector<Cell*> sources = {};  // What a tensor, a list or a dict may be an alias of.
  std::vector<Pattern> parts = {};
};

/// The pattern of exactly this item, with its contents as they are now.
Pattern snapshot(const Item& item, const Outside& outside);
/// Makes `general` cover `other` too. Returns whether it changed.
bool widen(Pattern& general, const Pattern& other);
/// Appends the graph values that, with `general`, stand for the snapshot `actual`.
void flatten_into(Values& values, const Pattern& general, const Pattern& actual, const Outside& outside);
/// The reverse: the item that the next graph values stand for.
Item instantiate(const Pattern& general, FunctionRef<Value(const ValueType&)> next);

}  // namespace pt2onnx::interpret
