#pragma once

// The compiler's steps in their order. The public API and the Python package are both put together from these.

#include <optional>

#include "compile/options.h"
#include "onnx/model.h"
#include "program/program.h"
#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {

/// The model, not yet checked; or none, if the report has gained errors. Fills in all that the report says about
/// the program and the model.
std::optional<OnnxModel> compile(const Program& program, const CompileOptions& options, Report& report);

/// Compiles the program at one opset after another, so hooks see their operators several times.
std::optional<int> oldest_working_opset(const Program& program, CompileOptions options);

}  // namespace pt2onnx
