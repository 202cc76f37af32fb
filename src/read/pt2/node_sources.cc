#include "read/pt2/node_sources.h"

#include "read/frames.h"

namespace pt2onnx::read {
namespace {

/// The stack is `key,path,class` items joined by `;`, the innermost last.
std::string_view innermost_module(std::string_view stack) {
  const std::string_view item = stack.substr(stack.rfind(';') + 1);
  const size_t first = item.find(',');
  const size_t last = item.rfind(',');
  if (first == last || item.starts_with("_empty_nn_module_stack")) return {};
  return item.substr(first + 1, last - first - 1);
}

}  // namespace

int32_t NodeSources::add(std::string_view traceback, std::string_view module_stack) {
  const Frame frame = user_frame_of_traceback(traceback);
  places_.push_back({intern(frame.file), intern(innermost_module(module_stack)), frame.line});
  return static_cast<int32_t>(places_.size() - 1);
}

Location NodeSources::locate(int32_t position) const {
  const Place& place = places_.at(position);
  return {.file = *place.file, .line = place.line, .module_path = *place.module_path};
}

}  // namespace pt2onnx::read
