#pragma once

// Names and messages may hold any bytes that a model file does.

#include <string>
#include <string_view>

namespace pt2onnx::inline support {

/// The text, with each byte that is not UTF-8 spelt as `\xNN`.
std::string valid_utf8(std::string_view text);

/// The same, also spelling out what a terminal would obey: control characters, and changes of text direction.
std::string printable(std::string_view text);

}  // namespace pt2onnx::inline support
