#pragma once

// Finding a statement's source can cost more than converting it, and few locations are ever shown. So nodes and
// errors carry only the statement's position, as a negative line, until they are reported.

#include "program/program.h"

namespace pt2onnx {

inline Location deferred_location(int32_t position) { return {.line = position < 0 ? 0 : -1 - position}; }

inline Location resolved_location(const Program& program, Location location) {
  if (location.line >= 0) return location;
  Location found = program.locate(-1 - location.line);
  if (found.module_path.empty()) found.module_path = std::move(location.module_path);
  found.operator_name = std::move(location.operator_name);
  return found;
}

}  // namespace pt2onnx
