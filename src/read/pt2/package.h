#pragma once

#include "program/program.h"

namespace pt2onnx::read {

class Archive;

/// Whether `torch.export.save` wrote the archive, in either of its layouts.
bool is_pt2_package(const Archive& archive);
Program read_pt2_package(const Archive& archive);

}  // namespace pt2onnx::read
