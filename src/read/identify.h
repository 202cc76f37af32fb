#pragma once

// Says what a file is when it is not a program, and how to get one. Each of these throws `kBadFile`.

#include <string_view>

namespace pt2onnx::read {

class Archive;

[[noreturn]] void reject_folder();
[[noreturn]] void reject_non_zip(std::string_view bytes);
[[noreturn]] void reject_archive(const Archive& archive);

}  // namespace pt2onnx::read
