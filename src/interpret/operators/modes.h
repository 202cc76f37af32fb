#pragma once

// What the modes that a model was captured in do to its operators: autocast and training.

#include "interpret/operators/binding.h"
#include "lower/operand.h"

namespace pt2onnx::interpret {

inline constexpr Code kTrainingMode{"training-mode"};

/// Casts the arguments as autocast to `low` does. `recorded` is the first result's type, if known.
void autocast(const BoundCall& call, DType low, const RecordedType* recorded, lower::Operands& arguments);

/// Warns of an operator in training mode, and makes the changes that it makes beside its results.
void apply_training_effects(const BoundCall& call);

}  // namespace pt2onnx::interpret
