#pragma once

// What a file may ask of the readers. Each limit is far above real models; docs/files.md lists them.

#include <cstdint>
#include <string_view>

#include "support/error.h"

namespace pt2onnx::read {

struct ReadLimit {
  std::string_view what;
  int64_t most;

  void check(int64_t count) const {
    if (count > most) throw Error(kLimitExceeded, "the file exceeds the limit of {} {}", most, what);
  }
};

inline constexpr ReadLimit kJsonNesting{"levels of nesting in JSON", 256};
inline constexpr ReadLimit kJsonValues{"JSON values held at once", 20'000'000};
inline constexpr ReadLimit kGraphNodes{"graph nodes", 1'000'000};
inline constexpr ReadLimit kPickleNesting{"levels of nesting in a pickle", 256};
inline constexpr ReadLimit kPickleValues{"values in a pickle", 4'000'000};
inline constexpr ReadLimit kPickleReferences{"references to values in a pickle", 50'000'000};
inline constexpr ReadLimit kCodeNesting{"levels of nesting in TorchScript code", 200};
inline constexpr ReadLimit kCodeSuffixes{"attributes, calls and subscripts in a row in TorchScript code", 16};
inline constexpr ReadLimit kCodeBytes{"bytes of TorchScript code", 256 << 20};
inline constexpr ReadLimit kCodeTokens{"tokens of TorchScript code", 8'000'000};
inline constexpr ReadLimit kTensorRank{"dimensions of a tensor", 64};

/// An archive, or a view of a storage, may inflate to the larger of these: a number of bytes, and a multiple of its
/// size.
inline constexpr int64_t kInflatedAllowance = int64_t{256} << 20;
inline constexpr int64_t kInflatedRatio = 100;

/// The file is of a kind that we read, but its content breaks the format.
template <typename... Args>
[[noreturn]] void damaged(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kBadFile, "the file is damaged: {}", fmt::vformat(format, fmt::make_format_args(args...)))
      .help("download or save it again");
}

}  // namespace pt2onnx::read
