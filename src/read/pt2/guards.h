#pragma once

// The conditions on its inputs that torch.export saves with a program, as Python's text.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/program.h"
#include "support/function_ref.h"

namespace pt2onnx::read {

/// Finds the input that a path such as `L['batch']['image']` or `L['rest'][0]` names, given its steps.
using InputAtPath = FunctionRef<std::optional<Expr>(const std::vector<std::string>&)>;

/// None if it has something that we cannot read.
std::optional<Expr> parse_guard(std::string_view text, InputAtPath input_at);

}  // namespace pt2onnx::read
