#pragma once

// What a model may ask of the interpreter. Each limit is far above real models.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "support/error.h"

namespace pt2onnx::interpret {

struct Limit {
  std::string_view what;
  int64_t most;

  void check(int64_t count) const {
    if (count > most) throw Error(kLimitExceeded, "the model exceeds the limit of {} {}", most, what);
  }
};

/// The limits that grow with the program, so that a small file cannot ask for much time or memory.
struct Budget {
  explicit Budget(int64_t text_bytes)
      : steps{"steps of interpretation", std::min<int64_t>(1'000'000 + 20 * text_bytes, 50'000'000)},
        nodes{"ONNX nodes", std::min<int64_t>(80'000 + text_bytes, 2'000'000)} {}

  Limit steps;
  Limit nodes;
};

/// What throwing and catching an exception counts as, and running a branch on trial.
inline constexpr int64_t kStepsOfFailure = 50;
inline constexpr int64_t kStepsOfTrial = 50;

inline constexpr Limit kNesting{"nested calls, blocks, expressions and containers", 400};
inline constexpr Limit kContainerLength{"items in a list or characters in a string", 1 << 18};

}  // namespace pt2onnx::interpret
