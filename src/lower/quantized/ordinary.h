#pragma once

#include <optional>
#include <string_view>

#include "lower/operand.h"
#include "support/function_ref.h"

namespace pt2onnx::lower {

/// Runs an ordinary operator, such as `aten::reshape`, on quantized tensors: it dequantizes them, has `run` lower the
/// operator, and quantizes the result as PyTorch's kernel does. Gives nothing if no operand is quantized, or if PyTorch
/// has no such kernel.
std::optional<Operand> run_on_quantized(std::string_view name, const Operands& operands,
                                        FunctionRef<Operand(Operands)> run);

}  // namespace pt2onnx::lower
