#pragma once

// The compiler's steps in their order. The public API and the Python package are both put together from these.

#include <optional>

#include "compile/options.h"
#include "onnx/model.h"
#include "program/program.h"
#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {

/// What a capture can act on, beside the report. Positions are those of the program's statements, or -1.
struct Findings {
  struct Assumption {
    int32_t position = -1;
    std::string condition = {};
    std::string pinned_axis = {};  // Set if the check leaves a dynamic axis only one size.
  };

  std::vector<Assumption> checks = {};
  std::vector<int32_t> failures = {};
  std::set<std::string> branches = {};
};

/// The model, not yet checked; or none, if the report has gained errors. Fills in all that the report says about
/// the program and the model.
std::optional<onnx_format::OnnxModel> compile(const Program& program, const CompileOptions& options, Report& report,
                                              Findings* findings = nullptr);

/// The same, and reports the oldest opset and the targets that take the model. The program is interpreted only once,
/// unless there are custom lowerings.
std::optional<onnx_format::OnnxModel> compile_and_survey(const Program& program, const CompileOptions& options,
                                                         Report& report);

}  // namespace pt2onnx
