#pragma once

// Functions in ONNX's text format, without protobuf's types.

#include <map>
#include <string>
#include <vector>

#include "pt2onnx/custom.h"

namespace pt2onnx::onnx_format {

struct OnnxFunction {
  struct Step {
    custom::Node node;
    std::map<std::string, std::string> references = {};  // From the node's attributes to the function's.
  };

  std::string domain;
  std::string name;
  std::string overload;
  std::map<std::string, int> opsets = {};  // By domain.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::map<std::string, std::optional<custom::Literal>> attributes = {};  // With their defaults.
  std::vector<std::string> attribute_order = {};                          // Those without a default come first.
  std::vector<Step> steps = {};
};

/// Throws `kBadFile`.
std::vector<OnnxFunction> parse_onnx_functions(const std::string& text);

}  // namespace pt2onnx::onnx_format
