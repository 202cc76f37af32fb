#pragma once

#include <map>
#include <string>

#include "interpret/interpret.h"

namespace pt2onnx::interpret {

/// The tensor operators that the code names, whether or not any input reaches them. It needs no inputs.
std::map<std::string, OperatorUse> operators_in_code(const ScriptModule& module);

}  // namespace pt2onnx::interpret
