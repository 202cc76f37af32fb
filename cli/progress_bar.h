#pragma once

#include <chrono>
#include <cstdint>

namespace pt2onnx::cli {

/// A bar on standard error that appears once a write has proved long, and is wiped at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(int64_t written, int64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point next_drawing_ = Clock::now() + std::chrono::milliseconds(250);
  bool is_drawn_ = false;
};

}  // namespace pt2onnx::cli
