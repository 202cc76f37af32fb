#pragma once

// Profiles as JSON. The built-in ones are written in it too. docs/targets.md describes the keys.

#include <string_view>

#include "target/profile.h"

namespace pt2onnx::inline target {

inline constexpr size_t kLargestProfile = 1 << 20;

/// `origin` is for messages, and is the profile's name unless it has one. Throws `kBadFile`.
Profile read_profile(std::string_view bytes, const std::string& origin);

}  // namespace pt2onnx::inline target
