#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pt2onnx/pt2onnx.h"

namespace pt2onnx::cli {

struct Arguments {
  enum class Command : uint8_t { kConvert, kInspect, kOps, kTargets, kInPython, kShowText, kUsageError };

  Command command = Command::kShowText;
  std::string model;
  std::string calibration = {};
  std::string output;
  ConvertOptions options;
  std::string pattern;
  std::vector<std::string> python_arguments;
  bool quiet = false;
  bool json = false;
  std::string text;  // The help or version to show, or what is wrong with the arguments.
  std::string advice;
};

/// `words` are those after the name of the program.
Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace pt2onnx::cli
