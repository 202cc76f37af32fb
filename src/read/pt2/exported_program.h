#pragma once

#include <map>
#include <string>

#include "program/program.h"
#include "support/function_ref.h"

namespace pt2onnx::read {

/// Parameters, buffers and constants, by their names in the model.
using Weights = std::map<std::string, DataPtr, std::less<>>;

/// Reads the JSON of torch.export's serialiser. `load_weights` is called once the JSON has proved readable.
Program read_exported_program(const Storage& json, FunctionRef<Weights()> load_weights);

}  // namespace pt2onnx::read
