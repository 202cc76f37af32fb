#pragma once

#include <string>

#include "support/error.h"
#include "support/function_ref.h"

namespace pt2onnx::inline graph {

/// Makes whatever comes after a check depend on its token. So the check fails before anything that it protects can,
/// and no other tool takes it for dead code. It runs after the optimiser, whose patterns it would be in the way of.
void place_checks();

/// Gives each check's node the name under which runtimes report its failure, and takes out the kHidden nodes.
/// No node may be built again after this.
void name_checks(FunctionRef<Location(const Location&)> locate);

}  // namespace pt2onnx::inline graph
