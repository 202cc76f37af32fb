#pragma once

#include <memory>
#include <string_view>

#include "tensor/constant.h"

namespace pt2onnx {

/// What each target defines. It may throw an `Error` that blames the input; anything else is a finding.
void fuzz(std::string_view input);

/// A view of bytes that outlive it.
std::shared_ptr<const Storage> storage_of(std::string_view bytes);

}  // namespace pt2onnx
