#pragma once

#include <CLI/App.hpp>
#include <string>

#include "pt2onnx/pt2onnx.h"

namespace pt2onnx::cli {

/// Adds a flag for each row of the option table. Those that concern the output are left out unless the command
/// `writes`.
void add_option_flags(CLI::App& command, ConvertOptions& options, bool writes);

/// A check for CLI11. An empty value is usually a shell variable that was not set.
std::string not_empty(const std::string& value);

}  // namespace pt2onnx::cli
