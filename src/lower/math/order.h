#pragma once

#include "graph/algebra.h"
#include "graph/ops.h"

namespace pt2onnx::lower::math {

/// A stable sort in which NaN is the greatest value.
op::TopKResults sort(Value x, int64_t axis, bool descending = false);

/// For each value, the number of edges below it, or with `right` the number not above it.
/// `edges` is sorted along its last axis. Its other axes, if it has any, are those of `values`.
Value search_sorted(Value edges, Value values, bool right);

}  // namespace pt2onnx::lower::math
