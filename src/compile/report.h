#pragma once

#include "pt2onnx/pt2onnx.h"
#include "support/error.h"
#include "support/function_ref.h"

namespace pt2onnx {

/// Adds a diagnostic. The report's status becomes that of its gravest error.
void record(const Diagnostics::Entry& entry, const Location& where, Report& report);
void record(const Error& error, Report& report);
void warn(const Error& error, Report& report);

/// Runs `work`, and records whatever it throws, or a broken invariant that would have ended the process.
Report reporting(FunctionRef<void(Report&)> work);

}  // namespace pt2onnx
