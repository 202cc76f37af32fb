#pragma once

#include <map>
#include <string>

#include "graph/builder.h"
#include "interpret/interpret.h"

namespace pt2onnx::interpret {

/// What the user will be told so far, so that a run of a body that is thrown away adds nothing to it.
class Checkpoint {
 public:
  explicit Checkpoint(std::map<std::string, OperatorUse>& uses)
      : uses_(uses), saved_uses_(uses), saved_diagnostics_(Builder::current().diagnostics()) {}

  void restore() const {
    uses_ = saved_uses_;
    Builder::current().diagnostics() = saved_diagnostics_;
  }

  bool has_new_errors() const {
    return error_count(Builder::current().diagnostics()) > error_count(saved_diagnostics_);
  }

 private:
  static int64_t error_count(const Diagnostics& diagnostics) {
    int64_t count = 0;
    for (const Diagnostics::Entry& entry : diagnostics.entries()) count += entry.is_warning ? 0 : entry.count;
    return count;
  }

  std::map<std::string, OperatorUse>& uses_;
  std::map<std::string, OperatorUse> saved_uses_;
  Diagnostics saved_diagnostics_;
};

}  // namespace pt2onnx::interpret
