#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "onnx/file_contents.h"

namespace pt2onnx::onnx_format {

struct ModelOptions {
  /// What becomes of the weights that users may replace.
  enum class OpaqueWeights : uint8_t { kInitializers, kInitializersAndInputs, kInputs };

  OpaqueWeights opaque_weights = OpaqueWeights::kInitializers;
  bool all_initializers_are_inputs = false;  // As before IR version 4, which Caffe2's loader relies on.
  std::map<std::string, std::string> metadata = {};
  std::map<std::string, int> custom_opsets = {};  // By domain. One that is missing has version 1.
  /// By output and axis: names for dynamic axes, in place of those that would be derived.
  std::map<std::string, std::map<int64_t, std::string>> output_axis_names = {};
  bool names_nodes_by_modules = false;
};

/// What a written model holds.
struct ModelSummary {
  struct Port {
    std::string name;
    DType dtype = DType::kFloat32;
    std::vector<std::string> shape = {};  // Numbers and axis names.
    bool is_sequence = false;
  };

  int ir_version = 0;
  std::vector<Port> inputs = {};
  std::vector<Port> outputs = {};
  std::map<std::string, int64_t> node_counts = {};  // By operator.
  std::set<std::string> domains = {};
  int64_t weight_count = 0;
  int64_t weight_bytes = 0;
};

struct Skeleton;

/// A respelt graph as an ONNX model. It needs the graph no longer, and holds no large weight.
class OnnxModel {
 public:
  struct WithExternalData {
    FileContents model;
    FileContents data;
  };

  OnnxModel(Graph& graph, int opset, const ModelOptions& options);
  OnnxModel(OnnxModel&&) noexcept;
  ~OnnxModel();

  const ModelSummary& summary() const;
  /// libonnx's full check. It may run in a thread beside the other methods. Once it has passed, it does nothing.
  void check();
  void skip_check() { needs_check_ = false; }

  /// None if the file would be past protobuf's limit of 2 GB.
  std::optional<FileContents> as_one_file() const;
  /// `location` is the data file's name. Small constants stay in the model, so the data may be empty.
  WithExternalData with_external_data(const std::string& location) const;

 private:
  FileContents begin_file(int64_t initializers_size) const;

  std::unique_ptr<Skeleton> skeleton_;
  bool needs_check_ = true;
  std::string header_;  // All of the model but its graph, serialised.
  std::string graph_;   // All of the graph but its streamed weights, serialised.
};

}  // namespace pt2onnx::onnx_format
