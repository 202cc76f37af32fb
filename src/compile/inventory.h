#pragma once

#include "interpret/interpret.h"
#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {

void record_operators(const std::map<std::string, interpret::OperatorUse>& uses, Report& report);
/// Lists the tensors that the program was saved with. Tied ones count once towards the bytes.
void record_weights(const Program& program, Report& report);

}  // namespace pt2onnx
