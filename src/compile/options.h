#pragma once

#include "custom/hooks.h"
#include "graph/builder.h"
#include "interpret/interpret.h"
#include "legalize/legalize.h"
#include "onnx/model.h"
#include "optimize/precision.h"
#include "pt2onnx/pt2onnx.h"
#include "quantize/quantize.h"

namespace pt2onnx {

/// The options of each step.
struct CompileOptions {
  InterpretOptions interpret = {};
  BuilderOptions builder = {};
  bool optimize = true;
  std::optional<PrecisionOptions> precision = {};
  std::optional<Quantization> quantize = {};
  Calibration* calibration = nullptr;
  bool measures_peaks = false;
  bool is_probe = false;  // It only serves a calibration, so once quantized it is written for ONNX Runtime.
  Profile target = default_profile();
  ModelOptions model = {};
  CustomOptions custom = {};
  std::string dump = {};
};

Profile resolve_target(const ConvertOptions& options);

/// Checks the user's options, and reads the files that they name. Throws `kBadArgument` or `kBadFile`.
CompileOptions resolve(const ConvertOptions& options);

/// Makes the options those of the calibration's stage.
void use_calibration(Calibration& calibration, CompileOptions& options);

}  // namespace pt2onnx
