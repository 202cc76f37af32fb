#include "progress_bar.h"

#include <fmt/core.h>

#include <cstdio>
#include <string>

#include "summary.h"

namespace pt2onnx::cli {
namespace {

constexpr int64_t kWidth = 30;
constexpr const char* kWipeLine = "\r\033[K";

}  // namespace

ProgressBar::~ProgressBar() {
  if (is_drawn_) std::fputs(kWipeLine, stderr);
}

void ProgressBar::update(int64_t written, int64_t total) {
  if (Clock::now() < next_drawing_) return;
  next_drawing_ = Clock::now() + std::chrono::milliseconds(100);
  is_drawn_ = true;
  const std::string filled(static_cast<size_t>(kWidth * written / total), '#');
  const std::string line = fmt::format("{}Writing [{:<{}}] {} of {}", kWipeLine, filled, kWidth,
                                       readable_bytes(written), readable_bytes(total));
  std::fputs(line.c_str(), stderr);
}

}  // namespace pt2onnx::cli
