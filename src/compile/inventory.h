#pragma once

#include "program/program.h"
#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {

/// Lists the tensors that the program was saved with. Tied ones count once towards the bytes.
void record_weights(const Program& program, Report& report);

}  // namespace pt2onnx
