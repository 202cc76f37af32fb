#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

#include "program/program.h"

namespace pt2onnx::read {

/// Where the nodes of an exported graph came from. Of each stack trace it keeps only the user's line.
class NodeSources final : public SourceMap {
 public:
  /// Takes a node's `stack_trace` and `nn_module_stack`, and returns its position.
  int32_t add(std::string_view traceback, std::string_view module_stack);
  Location locate(int32_t position) const override;
  std::string_view module_of(int32_t position) const override { return *places_.at(position).module_path; }

 private:
  struct Place {
    const std::string* file;
    const std::string* module_path;
    int line;
  };

  const std::string* intern(std::string_view text) { return &*names_.emplace(text).first; }

  std::unordered_set<std::string> names_;
  std::vector<Place> places_;
};

}  // namespace pt2onnx::read
