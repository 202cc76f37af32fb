#pragma once

#include <google/protobuf/arena.h>
#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

#include "onnx/model.h"

namespace pt2onnx::onnx_format {

/// A model as ONNX's messages, without its large weights.
struct Skeleton {
  struct Weight {
    std::string name;
    Constant tensor;
    bool is_input = false;
  };

  Skeleton(Graph& graph, int opset, const ModelOptions& options);

  google::protobuf::Arena arena;
  onnx::ModelProto& model;
  std::vector<Weight> streamed_weights;
  std::vector<std::string> custom_nodes;  // Their names.
  ModelSummary summary;
};

/// Runs libonnx's checker and strict shape inference, which change the skeleton's messages.
void check_skeleton(Skeleton& skeleton);

}  // namespace pt2onnx::onnx_format
