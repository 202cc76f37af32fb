#pragma once

// Arguments as people bring them from other converters, and from Python.

#include <string>
#include <vector>

namespace pt2onnx::cli {

/// Throws CLI11's error for a word that it would take for `-o` and a file's name, such as `-opset=11`.
void reject_misread(const std::vector<std::string>& words);

/// What to do about arguments that were rejected: our spelling of a word, if one is recognised.
std::string usage_advice(const std::vector<std::string>& words);

}  // namespace pt2onnx::cli
