#pragma once

// `squeeze` drops a dynamic axis only when its size is 1, and an ONNX tensor has one rank. The file keeps the axis,
// and checks its size only if the result is used in a way that could tell.

#include "interpret/operators/binding.h"
#include "interpret/values/doubts.h"

namespace pt2onnx::interpret {

/// Checks the ranks of the arguments that the call depends on. Returns the doubt that its result inherits, or null.
const Doubt* settle_ranks(const Call& call);
/// The doubt about the rank of a `squeeze`'s result; null for other operators, and where there is none.
const Doubt* squeeze_doubt(const BoundCall& call, const Shape& argument, const Item& result);

}  // namespace pt2onnx::interpret
