#pragma once

#include "graph/builder.h"
#include "hooks/hooks.h"
#include "interpret/interpret.h"
#include "legalize/legalize.h"
#include "onnx/model.h"
#include "optimize/precision.h"
#include "pt2onnx/pt2onnx.h"
#include "quantize/quantize.h"

namespace pt2onnx {

/// The options of each step.
struct CompileOptions {
  interpret::InterpretOptions interpret = {};
  BuilderOptions builder = {};
  bool optimize = true;
  std::optional<optimize::PrecisionOptions> precision = {};
  std::optional<quantize::Quantization> quantize = {};
  quantize::Calibration* calibration = nullptr;
  bool measures_peaks = false;
  bool is_probe = false;  // It only serves a calibration, so once quantized it is written for ONNX Runtime.
  Profile target = default_profile();
  onnx_format::ModelOptions model = {};
  hooks::CustomOptions custom = {};
  std::string dump = {};
};

Profile resolve_target(const ConvertOptions& options);

/// Checks the user's options, and reads the files that they name. Throws `kBadArgument` or `kBadFile`.
CompileOptions resolve(const ConvertOptions& options);

/// Makes the options those of the calibration's stage.
void use_calibration(quantize::Calibration& calibration, CompileOptions& options);

}  // namespace pt2onnx
