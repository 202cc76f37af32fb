#pragma once

// Our types, tensors and attributes as ONNX's messages.

#include <onnx/onnx_pb.h>

#include <string>

#include "graph/graph.h"
#include "onnx/names.h"

namespace pt2onnx::onnx_format {

/// Without `axis_names`, dynamic axes stay anonymous.
void fill(onnx::ValueInfoProto& proto, const std::string& name, const ValueType& type, AxisNames* axis_names = nullptr);
void fill(onnx::AttributeProto& proto, const Attribute& attribute);
void fill(onnx::TensorProto& proto, const std::string& name, const Constant& tensor);
void fill_without_data(onnx::TensorProto& proto, const std::string& name, const Constant& tensor);

}  // namespace pt2onnx::onnx_format
