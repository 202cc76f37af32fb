#pragma once

#include "graph/op_kind.h"

namespace pt2onnx::legalize {

/// Whether `respell` writes the operator differently before this opset.
bool changes_spelling(Op op, int opset);

}  // namespace pt2onnx::legalize
