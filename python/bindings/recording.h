#pragma once

#include "bindings.h"
#include "program/program.h"

namespace pt2onnx::python {

/// The compiler's form of a `pt2onnx._record.program.Program`. Its tensors stay where they are.
Program recorded_program(nb::handle recording);

}  // namespace pt2onnx::python
