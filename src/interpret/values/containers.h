#pragma once

// Lists and dicts, and the passage between items and the operands of lowerings.

#include <optional>

#include "interpret/values/heap.h"
#include "lower/operand.h"

namespace pt2onnx::interpret {

struct View;

/// A number of views of one tensor that only the running model knows.
struct Pieces {
  const View* whole = nullptr;
  int64_t axis = 0;
  Dim count = {};
  std::optional<Dim> size = {};  // Of each but the last. None if the axis is dropped.
};

Item new_list(Items items);
Item list_of_sizes(const Shape& sizes);
/// A list of unknown length, whose tensors may really be views of `sources`.
Item new_sequence_list(Value sequence, bool holds_numbers, const std::vector<Cell*>& sources,
                       const Pieces* pieces = nullptr);
/// `entries` are keys and values in turn.
Item new_dict(Items entries);

/// The kSequence of a list of unknown length; null for any other item.
const Item* sequence_in(const Item& item);
/// The items of a tuple or of a list whose length is known.
Items items_of(const Item& container);
const Items& entries_of(const Item& dict);
Dim length_of(const Item& container);
/// An item of a kSequence, at a position that may be negative.
Item item_at(const Item& sequence, Dim position);

/// A number, or the only element of a tensor.
Scalar number_of(const Item& item);
/// Python's `bool(item)`.
Scalar truth_of(const Item& item);
lower::Operand operand_of(const Item& item);
/// Adds the tensors in an item, which may be nested in lists and tuples.
void collect_tensors(const Item& item, std::vector<Tensor*>& tensors);

}  // namespace pt2onnx::interpret
