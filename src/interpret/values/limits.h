#pragma once

// What a model may ask of the interpreter. Each limit is far above real models.

#include <cstdint>
#include <string_view>

#include "support/error.h"

namespace pt2onnx::interpreter {

struct Limit {
  std::string_view what;
  int64_t most;

  void check(int64_t count) const {
    if (count > most) throw Error(kLimitExceeded, "the model exceeds the limit of {} {}", most, what);
  }
};

inline constexpr Limit kSteps{"steps of interpretation", 5'000'000};
inline constexpr Limit kNodes{"ONNX nodes", 2'000'000};
inline constexpr Limit kNesting{"nested calls, blocks, expressions and containers", 400};
inline constexpr Limit kContainerLength{"items in a list or characters in a string", 1 << 20};

}  // namespace pt2onnx::interpreter
