#pragma once

#include <string>

namespace pt2onnx::cli {

std::string targets_as_text();
std::string targets_as_json();

}  // namespace pt2onnx::cli
