#pragma once

#include <string>

#include "pt2onnx/pt2onnx.h"
#include "support/function_ref.h"

namespace pt2onnx::python {

/// Runs `write`, without the interpreter's lock, on options whose `progress` lets Python's signal handlers run. If one
/// raises, as Ctrl-C's does, nothing is written and that exception is thrown. Gives the report as JSON.
std::string interruptible(ConvertOptions options, FunctionRef<Report(const ConvertOptions&)> write);

}  // namespace pt2onnx::python
