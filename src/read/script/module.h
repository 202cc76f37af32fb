#pragma once

#include <memory>

#include "program/program.h"

namespace pt2onnx::read {

class Archive;

/// Whether `torch.jit.save` wrote the archive.
bool is_script_module(const Archive& archive);
Program read_script_module(const std::shared_ptr<const Archive>& archive);

}  // namespace pt2onnx::read
