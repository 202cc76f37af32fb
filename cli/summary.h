#pragma once

#include <cstdint>
#include <string>

#include "pt2onnx/pt2onnx.h"

namespace pt2onnx::cli {

std::string readable_bytes(int64_t bytes);
std::string conversion_summary(const Report& report);
std::string inspection_summary(const std::string& model_path, const Report& report);

}  // namespace pt2onnx::cli
