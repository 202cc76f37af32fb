#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bindings.h"
#include "read/read.h"

namespace pt2onnx::python {

/// A tensor in PyTorch's memory. `owner` keeps the storage at `address` alive.
struct LiveTensor {
  std::string name;
  std::string dtype;
  Ints sizes;
  Ints strides;
  int64_t offset = 0;
  uintptr_t address = 0;
  int64_t storage_bytes = 0;
  nb::object owner;
};

/// A program to compile: a file, or a graph from torch.export with its weights in place. It is read when first used.
class Source {
 public:
  explicit Source(std::string path) : path_(std::move(path)) {}
  /// `graph` is JSON in the form of torch.export's serialiser. `axis_names` go by symbol.
  Source(std::string graph, const std::vector<LiveTensor>& weights, std::map<std::string, std::string> axis_names);

  const Program& program();

 private:
  std::string path_;
  std::optional<ModelFile> file_;
  std::string graph_;
  std::vector<SavedTensor> weights_;
  std::map<std::string, std::string> axis_names_;
  std::optional<Program> program_;
};

}  // namespace pt2onnx::python
