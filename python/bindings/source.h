#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bindings.h"
#include "read/read.h"

namespace pt2onnx::python {

/// A tensor in PyTorch's memory. `owner` keeps the storage at `address` alive, or is the `Weight` that it stands for.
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

/// Gives tensors that share memory one storage.
class LiveStorages {
 public:
  SavedTensor view(const LiveTensor& tensor);

 private:
  std::map<std::pair<uintptr_t, int64_t>, std::shared_ptr<const Storage>> storages_;
};

/// A program to compile: a file, a graph from torch.export, or a recording. It is read when first used.
class Source {
 public:
  explicit Source(std::string path) : path_(std::move(path)) {}
  /// `graph` is JSON in the form of torch.export's serialiser. `axis_names` go by symbol.
  Source(std::string graph, const std::vector<LiveTensor>& weights, std::map<std::string, std::string> axis_names,
         bool allows_sizes_below_2);
  /// What is wrong with the recording is thrown by `program`.
  static std::unique_ptr<Source> recorded(nb::handle recording);

  const Program& program();

 private:
  std::string path_;
  std::optional<read::ModelFile> file_;
  std::string graph_;
  std::vector<SavedTensor> weights_;
  std::map<std::string, std::string> axis_names_;
  bool allows_sizes_below_2_ = true;
  std::optional<Program> program_;
  std::optional<Error> failure_;
};

}  // namespace pt2onnx::python
