#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compile/options.h"
#include "program/program.h"

namespace pt2onnx {

/// Warns of what the user asked for and had no effect, which is usually a misspelling.
class UnusedOptions {
 public:
  /// Makes the lowerings in `resolved` note their use. Both options must outlive this.
  UnusedOptions(const ConvertOptions& given, CompileOptions& resolved);

  void warn_of_example(const Program& program, Report& report) const;
  /// After compiling, with the model if there is one.
  void warn_of_others(const std::optional<onnx_format::OnnxModel>& model, Report& report) const;

 private:
  void warn_of_lowerings(bool is_converted, Report& report) const;
  void warn_of_names(Report& report) const;

  const ConvertOptions& given_;
  const CompileOptions& resolved_;
  /// For each lowering from a file or a mapping. The others are registered for all models, so most go unused.
  std::shared_ptr<std::vector<bool>> is_used_;
};

}  // namespace pt2onnx
