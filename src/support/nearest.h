#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pt2onnx::inline support {

/// The three names that take the fewest edits to reach from a misspelt one, quoted and with commas between them.
std::string nearest_names(std::string_view misspelt, const std::vector<std::string>& names);

}  // namespace pt2onnx::inline support
