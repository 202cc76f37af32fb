#pragma once

// From a call of an operator to its lowering.

#include <optional>
#include <vector>

#include "lower/registry.h"

namespace pt2onnx::lower {

/// A lowering and the schema that it was registered for.
struct Implementation {
  const Schema* schema = nullptr;
  const Lowering* lowering = nullptr;
};

/// The operator's own lowering, or else that of the operator whose in-place, `out=` or `_copy` form it is.
std::optional<Implementation> find_implementation(const Schema& schema);

/// Computes a call's results, and writes nothing: for an in-place or `out=` form they are the values to be stored.
/// `arguments` has one item for each of the schema's.
Operand dispatch(const Schema& schema, const Implementation& implementation, const Operands& arguments,
                 const std::vector<ValueType>& recorded_results = {});

}  // namespace pt2onnx::lower
