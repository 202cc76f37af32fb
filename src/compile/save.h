#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx/model.h"
#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {

/// What a model's name is followed by in the name of its external data.
inline constexpr std::string_view kDataSuffix = ".data";

/// The files that a conversion with these options reads, besides the model.
std::vector<std::string> files_read(const ConvertOptions& options);

/// Throws if saving a model to `path` could destroy one of the inputs.
void protect_inputs(const std::vector<std::string>& inputs, const std::string& path);

/// Checks the model and writes it, as the options' `external_data` and `progress` say, and adds the files to the
/// report. They take their places together, after `last_check` and then `progress` have had their chance to throw.
void save(onnx_format::OnnxModel& model, const std::string& path, const ConvertOptions& options,
          FunctionRef<void()> last_check, Report& report, std::string_view data_suffix = kDataSuffix);

}  // namespace pt2onnx
