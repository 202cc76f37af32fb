#pragma once

#include <string>

#include "program/program.h"

namespace pt2onnx::inline program {

/// The program's code in a notation like Python's, for dumps and tests.
std::string to_string(const Program& program);

}  // namespace pt2onnx::inline program
