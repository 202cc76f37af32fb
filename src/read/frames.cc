#include "read/frames.h"

#include <algorithm>
#include <charconv>

namespace pt2onnx::read {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_users(std::string_view file) {
  // Names in angle brackets are generated code, such as FX's `<eval_with_key>`; a prompt's are the user's.
  if (file.starts_with("<eval_with_key") || file.starts_with("torch/")) return false;
  return file.find("/torch/") == kNowhere && file.find("\\torch\\") == kNowhere;
}

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

Frame user_frame_of_traceback(std::string_view traceback) {
  constexpr std::string_view kBeforeFile = "File \"";
  constexpr std::string_view kBeforeLine = "\", line ";
  Frame innermost;
  for (size_t start = traceback.rfind(kBeforeFile); start != kNowhere; start = traceback.rfind(kBeforeFile)) {
    const std::string_view entry = traceback.substr(start + kBeforeFile.size());
    traceback = traceback.substr(0, start);
    const size_t end = entry.find(kBeforeLine);
    if (end == kNowhere) continue;
    const Frame frame{entry.substr(0, end), leading_number(entry.substr(end + kBeforeLine.size()))};
    if (is_users(frame.file)) return frame;
    if (innermost.file.empty()) innermost = frame;
  }
  return innermost;
}

Frame user_frame_of_tracer_stack(std::string_view stack) {
  Frame innermost;
  while (!stack.empty()) {
    const std::string_view entry = stack.substr(0, stack.find('\n'));
    stack.remove_prefix(std::min(stack.size(), entry.size() + 1));
    const size_t close = entry.rfind("): ");
    const size_t open = close == kNowhere ? kNowhere : entry.rfind('(', close);
    if (open == kNowhere) continue;
    const Frame frame{entry.substr(0, open), leading_number(entry.substr(open + 1))};
    if (frame.line == 0) continue;
    if (is_users(frame.file)) return frame;
    if (innermost.file.empty()) innermost = frame;
  }
  return innermost;
}

}  // namespace pt2onnx::read
