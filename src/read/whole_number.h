#pragma once

#include <optional>
#include <string_view>

#include "support/from_text.h"

namespace pt2onnx::read {

/// The number that all of the text spells, if it fits the type.
template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number number{};
  const auto [end, error] = from_text(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace pt2onnx::read
