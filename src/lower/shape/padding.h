#pragma once

#include <string_view>

#include "graph/scalar.h"

namespace pt2onnx::lower {

/// `F.pad`: `amounts` are pairs, from the last axis backwards, and negative ones crop. The mode is `constant`,
/// `reflect`, `replicate` or `circular`.
Value pad(Value x, const Shape& amounts, std::string_view mode = "constant", const Scalar& fill = 0);

}  // namespace pt2onnx::lower
