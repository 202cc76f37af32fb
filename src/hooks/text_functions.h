#pragma once

#include "onnx/function_text.h"
#include "pt2onnx/custom.h"

namespace pt2onnx::hooks {

/// The lowering of the operator `domain::name`. Throws `kBadFile` if the function cannot be one.
custom::Lowering lowering_from(onnx_format::OnnxFunction function);

}  // namespace pt2onnx::hooks
