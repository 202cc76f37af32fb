#pragma once

#include <charconv>
#include <concepts>

namespace pt2onnx::inline support {

/// `std::from_chars`, which the libc++ of macOS has only for integers.
std::from_chars_result from_text(const char* first, const char* last, double& number);

template <std::integral Integer>
std::from_chars_result from_text(const char* first, const char* last, Integer& number) {
  return std::from_chars(first, last, number);
}

}  // namespace pt2onnx::inline support
