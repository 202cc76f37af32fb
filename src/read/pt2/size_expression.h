#pragma once

#include <string_view>

#include "program/program.h"

namespace pt2onnx::read {

/// Reads sympy's infix form (`2*s0 + 1`) or its `srepr`. What it cannot read is `kOther`: sizes are only a record.
SizeExpr parse_size_expression(std::string_view text);

}  // namespace pt2onnx::read
