#pragma once

#include <filesystem>
#include <string>

namespace pt2onnx::inline support {

/// The only way from text to a path: on Windows, the path's own constructor does not take the text for UTF-8.
inline std::filesystem::path as_path(const std::string& text) { return std::u8string(text.begin(), text.end()); }

}  // namespace pt2onnx::inline support
