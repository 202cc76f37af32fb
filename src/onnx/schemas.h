#pragma once

// What libonnx knows about ONNX's operators, without its headers.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace pt2onnx::onnx_format {

struct OnnxSchema {
  struct Parameter {
    std::string name;
    std::string type_variable;  // Parameters with the same one have the same dtype.
    std::vector<DType> dtypes;  // Of tensors, or of a sequence's items.
  };
  struct AttributeInfo {
    std::string name;
    std::optional<Attribute> default_value;
  };

  int since_version = 0;
  std::vector<Parameter> inputs;  // A variadic one is listed once.
  std::vector<Parameter> outputs;
  std::vector<AttributeInfo> attributes;
};

int newest_opset();
/// The operator as this opset has it, or null if it has none or has deprecated it. Cached, and safe in threads.
const OnnxSchema* find_onnx_schema(std::string_view op_type, int opset);

}  // namespace pt2onnx::onnx_format
