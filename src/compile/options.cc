#include "compile/options.h"

#include <algorithm>
#include <cctype>
#include <unordered_set>

#include "hooks/resolve.h"
#include "onnx/schemas.h"
#include "quantize/calibration.h"
#include "read/read.h"

namespace pt2onnx {
namespace {

void check_opset(int opset) {
  if (opset >= kOldestOpset && opset <= onnx_format::newest_opset()) return;
  throw Error(kBadArgument, "opset {} is out of range: pt2onnx writes opsets {} to {}", opset, kOldestOpset,
              onnx_format::newest_opset());
}

void check_is_onnx_operator(const std::string& name) {
  for (int opset = onnx_format::newest_opset(); opset >= kOldestOpset; --opset) {
    if (onnx_format::find_onnx_schema(name, opset) != nullptr) return;
  }
  throw Error(kBadArgument, "`{}` cannot be avoided: it is not an ONNX operator", name)
      .help("spell it as ONNX does, such as LayerNormalization");
}

void check_distinct_names(const interpret::InterpretOptions& options) {
  std::vector<std::string> names = options.output_names;
  for (const InputSpec& input : options.inputs) names.push_back(input.name);
  std::unordered_set<std::string> seen;
  for (const std::string& name : names) {
    if (!name.empty() && !seen.insert(name).second) {
      throw Error(kBadArgument, "the name `{}` is given twice", name).help("each input and output needs its own");
    }
  }
}

onnx_format::ModelOptions::OpaqueWeights weights_role(const ConvertOptions& options) {
  if (options.no_params) return onnx_format::ModelOptions::OpaqueWeights::kInputs;
  if (options.keep_initializers_as_inputs) return onnx_format::ModelOptions::OpaqueWeights::kInitializersAndInputs;
  return onnx_format::ModelOptions::OpaqueWeights::kInitializers;
}

std::optional<optimize::PrecisionOptions> resolve_precision(const ConvertOptions& options) {
  if (options.dtype.empty()) {
    if (options.keep_io_dtypes) throw Error(kBadArgument, "--keep-io-dtypes needs --dtype");
    return std::nullopt;
  }
  const std::optional<DType> dtype = dtype_as_typed(options.dtype);
  if (dtype != DType::kFloat16 && dtype != DType::kBFloat16) {
    throw Error(kBadArgument, "a model cannot be turned into `{}`: --dtype takes float16 or bfloat16", options.dtype)
        .help("for another dtype, convert the model in PyTorch before saving it");
  }
  return optimize::PrecisionOptions{.dtype = *dtype, .keep_io_dtypes = options.keep_io_dtypes};
}

quantize::Quantization quantization_named(const std::string& text) {
  std::string name;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) name += letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  }
  if (name == "int8") return quantize::Quantization::kInt8;
  if (name == "int8-weights") return quantize::Quantization::kInt8Weights;
  if (name == "int4-weights") return quantize::Quantization::kInt4Weights;
  throw Error(kBadArgument, "--quantize takes int8, int8-weights or int4-weights, not `{}`", text);
}

std::optional<quantize::Quantization> resolve_quantization(const ConvertOptions& options) {
  if (options.quantize.empty()) return std::nullopt;
  if (weights_role(options) != onnx_format::ModelOptions::OpaqueWeights::kInitializers) {
    throw Error(kBadArgument, "--quantize replaces the weights, so they cannot be inputs too");
  }
  if (options.caffe2_int8) throw Error(kBadArgument, "--caffe2-int8 is for quantized models, and not for --quantize");
  return quantization_named(options.quantize);
}

std::vector<std::string> distinct_modules(const std::vector<std::string>& paths) {
  std::vector<std::string> result;
  for (const std::string& path : paths) {
    if (path.empty()) throw Error(kBadArgument, "the path of a module to cut at is empty");
    if (std::find(result.begin(), result.end(), path) == result.end()) result.push_back(path);
  }
  return result;
}

bool names_nodes_by_modules(const std::string& style) {
  if (style != "types" && style != "modules")
    throw Error(kBadArgument, "--node-names takes types or modules, not `{}`", style);
  return style == "modules";
}

interpret::InterpretOptions resolve_interpretation(const ConvertOptions& options) {
  interpret::InterpretOptions result{.output_names = options.output_names,
                                     .method = options.method,
                                     .state_as_io = options.state_as_io,
                                     .opaque_weights = options.no_params || options.keep_initializers_as_inputs};
  for (const std::string& text : options.inputs) {
    for (InputSpec& spec : parse_input_specs(text)) result.inputs.push_back(std::move(spec));
  }
  result.start_at = distinct_modules(options.start_at);
  result.stop_after = distinct_modules(options.stop_after);
  check_distinct_names(result);
  if (!options.example_inputs.empty()) result.example_inputs = read::read_saved_data(options.example_inputs);
  return result;
}

}  // namespace

Profile resolve_target(const ConvertOptions& options) {
  if (options.spec_only && !options.target.empty()) {
    throw Error(kBadArgument, "--spec-only writes for no runtime, so it cannot go with --target");
  }
  Profile profile = options.spec_only        ? Profile()
                    : options.target.empty() ? default_profile()
                                             : find_profile(options.target);
  const bool has_blocks =
      !options.quantize.empty() && quantization_named(options.quantize) != quantize::Quantization::kInt8;
  if (options.target.empty() && has_blocks) profile.opset = quantize::kFirstOpsetWithBlocks;
  // Integer layers are written for ONNX Runtime's CPU provider in any case, and speed is all that they are for.
  if (options.target.empty() && !options.spec_only && !options.quantize.empty() && !has_blocks) {
    profile.quirks.insert(Quirk::kSlowSkipNorm);
  }
  profile.opset = options.opset.value_or(profile.opset);
  check_opset(profile.opset);
  for (const std::string& name : options.avoid) check_is_onnx_operator(name);
  profile.avoid = options.avoid;
  if (options.caffe2_int8) profile.domains.emplace(kCaffe2Domain);
  return profile;
}

CompileOptions resolve(const ConvertOptions& options) {
  Profile target = resolve_target(options);
  CompileOptions result{.interpret = resolve_interpretation(options),
                        .builder = {.fold_weights = !options.no_fold, .checks = !options.no_checks},
                        .optimize = !options.no_optimize,
                        .precision = resolve_precision(options),
                        .quantize = resolve_quantization(options),
                        .target = std::move(target),
                        .model = {.opaque_weights = weights_role(options),
                                  .all_initializers_are_inputs = options.caffe2_int8,
                                  .metadata = options.metadata}};
  if (const Profile& chosen = result.target; chosen.opset < chosen.oldest_opset || chosen.opset > chosen.newest_opset) {
    throw Error(kBadArgument, "{} does not read opset {}", chosen.name, chosen.opset)
        .help("it reads {} to {}; leave the opset out for the one that suits it", chosen.oldest_opset,
              std::min(chosen.newest_opset, onnx_format::newest_opset()));
  }
  result.model.names_nodes_by_modules = names_nodes_by_modules(options.node_names);
  result.dump = options.dump;
  result.custom = hooks::resolve_custom(options, result.model.custom_opsets);
  return result;
}

void use_calibration(quantize::Calibration& calibration, CompileOptions& options) {
  using enum quantize::Calibration::Stage;
  options.calibration = &calibration;
  options.measures_peaks = calibration.stage == kPeaks;
  options.is_probe = calibration.stage != kFloat && calibration.stage != kFinal;
  if (options.precision) options.precision->peaks = calibration.peaks;
  if (calibration.stage != kFinal) options.dump.clear();
  if (calibration.stage != kFloat && calibration.stage != kPeaks) return;
  options.precision.reset();
  options.quantize.reset();
}

}  // namespace pt2onnx
