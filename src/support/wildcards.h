#pragma once

#include <string_view>

namespace pt2onnx::inline support {

/// Whether the pattern spells all of the text, where `*` stands for any text and `?` for any one byte.
inline bool matches_wildcards(std::string_view pattern, std::string_view text) {
  size_t in_pattern = 0;
  size_t in_text = 0;
  size_t last_star = std::string_view::npos;
  size_t star_end = 0;  // Only the last star ever needs to take more.
  while (in_text < text.size()) {
    if (in_pattern < pattern.size() && pattern[in_pattern] == '*') {
      last_star = in_pattern++;
      star_end = in_text;
    } else if (in_pattern < pattern.size() && (pattern[in_pattern] == '?' || pattern[in_pattern] == text[in_text])) {
      ++in_pattern;
      ++in_text;
    } else if (last_star != std::string_view::npos) {
      in_pattern = last_star + 1;
      in_text = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', in_pattern) == std::string_view::npos;
}

}  // namespace pt2onnx::inline support
