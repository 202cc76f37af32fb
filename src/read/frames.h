#pragma once

#include <string_view>

namespace pt2onnx::read {

/// A line of a Python stack trace.
struct Frame {
  std::string_view file = {};
  int line = 0;
};

/// The innermost frame outside PyTorch itself, or failing that the innermost. Empty if the text has no frames.
/// This one reads `File "name", line N` entries, innermost last.
Frame user_frame_of_traceback(std::string_view traceback);
/// This one reads the tracer's `name(N): function` lines, innermost first.
Frame user_frame_of_tracer_stack(std::string_view stack);

}  // namespace pt2onnx::read
