#pragma once

// What the interpreter has to know of an operator besides its values. Each is declared where the lowering is
// registered.

#include <string_view>

namespace pt2onnx::lower {

/// How a result shares memory with the first argument.
enum class Viewing {
  kNone,
  kPerhaps,     // It may or may not.
  kAlias,       // Another tensor with the same view.
  kItself,      // The very same tensor.
  kConjugate,   // Itself, unless it is complex.
  kDropout,     // Itself, unless it trains.
  kContiguous,  // Itself, if it has the memory format.
  kConverted,   // Itself, if it has the dtype too.
  kRegrouped,   // The same elements in the same order, in another shape.
  kReshaped,    // Regrouped if the strides allow it, and otherwise a copy.
  kRaveled,     // Regrouped if it is contiguous.
  kPermuted,
  kAdjoint,
  kSlice,
  kSelect,
  kDiagonal,
  kUnfold,
  kAsStrided,
  kViewAsReal,
  kViewAsComplex,
  kNarrowed,
  kExpanded,
  kComplexPart,
  kPieces,
};

/// The order in memory of a fresh result.
enum class ResultLayout {
  kUsual,       // Contiguous if all arguments are.
  kContiguous,  // Always.
  kOwn,         // Whatever its kernel finds best.
};

struct OperatorFacts {
  Viewing viewing = Viewing::kNone;
  ResultLayout layout = ResultLayout::kUsual;
  bool follows_autocast = false;
  bool takes_traced_numbers = false;
};

/// They hold for all overloads of a name such as `aten::transpose`, and for its in-place form.
const OperatorFacts& facts_of(std::string_view name);

}  // namespace pt2onnx::lower
