#pragma once

#include <cstdio>
#include <string>
#include <utility>

namespace pt2onnx::inline program {

/// For a version of PyTorch such as `2.14.0+cpu`. False if it is empty, as that of TorchScript always is.
inline bool is_release_at_least(const std::string& version, int first, int second) {
  std::pair<int, int> own;
  return std::sscanf(version.c_str(), "%4d.%4d", &own.first, &own.second) == 2 && own >= std::pair(first, second);
}

}  // namespace pt2onnx::inline program
