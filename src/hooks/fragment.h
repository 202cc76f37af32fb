#pragma once

#include "hooks/call_site.h"
#include "support/function_ref.h"

namespace pt2onnx::hooks {

/// Adds a lowering's nodes to the graph, and returns its results. `result_type` is asked for the type of each result
/// that cannot be inferred, unless only the lowering has declared one.
Values build_fragment(const custom::Fragment& fragment, const CallSite& site,
                      FunctionRef<ValueType(size_t index)> result_type);

}  // namespace pt2onnx::hooks
