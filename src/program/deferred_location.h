#pragma once

// Finding a statement's source can cost more than converting it, and few locations are ever shown. So nodes and
// errors carry only the statement's position until they are reported.

#include "program/program.h"

namespace pt2onnx::inline program {

inline Location deferred_location(const Program& program, int32_t position) {
  return {.sources = position < 0 ? nullptr : program.sources.get(), .position = position};
}

inline Location resolved_location(const Location& location) {
  if (location.sources == nullptr) return location;
  Location found = location.sources->locate(location.position);
  if (found.module_path.empty()) found.module_path = location.module_path;
  found.operator_name = location.operator_name;
  return found;
}

}  // namespace pt2onnx::inline program
