#pragma once

// A size that the data decides may have a bound, as the count of a NonZero has. A tensor of such a size can be kept in
// one of the bound's size, with its elements at the front of the axis and anything behind them.

#include <unordered_map>
#include <unordered_set>

#include "graph/rewrite.h"
#include "graph/scalar.h"
#include "tensor/substitution.h"

namespace pt2onnx::legalize {

/// The padded twins of a graph's values. The graph itself stays as it is.
class Padding {
 public:
  /// `count` is the symbol's value as the twins compute it.
  void bound(const DimAtom* symbol, Dim count, Dim room);
  bool is_bounded(const DimAtom* symbol) const { return symbols_.contains(symbol); }
  bool is_empty() const { return symbols_.empty(); }
  bool varies(Dim size) const;
  Ints varying_axes(Value x) const;

  Dim count(Dim size) { return counts_(size); }
  /// Unknown unless the size is at its largest where its symbols are.
  Dim room(Dim size);
  Shape room(const Shape& shape);

  void set(Value x, Value twin) { twins_[&x.data()] = twin; }
  /// A value whose sizes do not vary is its own twin.
  Value twin(Value x) const;
  /// The twin, with `fill` in its padding on these axes.
  Value filled(Value x, const Ints& axes, const Scalar& fill);
  Value filled(Value x, const Scalar& fill) { return filled(x, varying_axes(x), fill); }

 private:
  bool grows(Dim size) const;

  std::unordered_set<const DimAtom*> symbols_;
  Substitution counts_;
  Substitution rooms_;
  std::unordered_map<const ValueData*, Value> twins_;
};

/// The twins of a node's results, or none if the padding would reach their elements. NonZero and Compress bound their
/// counts here.
Replacement on_padded(const Node& node, Padding& padding);

struct Found {
  Value places;  // Of the true elements, and then zeros. It is as long as the flags.
  Dim count;
};

/// What NonZero finds in a vector of bools.
Found find_true(Value flags);
/// The rows of NonZero's result, for places in a tensor of this shape.
Value unravel(Value places, const Shape& shape);

}  // namespace pt2onnx::legalize
