#pragma once

#include <string>
#include <vector>

#include "onnx/model.h"
#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {

/// Where the weights of the model at `path` go when they are not in it.
inline std::string data_path(const std::string& path) { return path + ".data"; }

/// Checks the model and writes it, as the options' `external_data` and `progress` say. The files take their places
/// together, after `last_check` has had its chance to throw.
std::vector<Report::File> save(OnnxModel& model, const std::string& path, const ConvertOptions& options,
                               FunctionRef<void()> last_check);

}  // namespace pt2onnx
