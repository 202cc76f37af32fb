#pragma once

#include <climits>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "target/form.h"
#include "tensor/dtype.h"

namespace pt2onnx::inline target {

inline constexpr int kOldestOpset = 7;

/// A way in which a runtime departs from the specification, or from PyTorch where the specification is silent.
/// Each switches on the rules that work around it.
enum class Quirk : uint8_t {
  kIntegersThroughFloats,   // Sums, products and powers of integers are computed in float64.
  kNarrowScatters,          // Scatters fail to reduce bools and 16-bit floats.
  kFewOneHots,              // OneHot takes only some combinations of the dtypes that it lists.
  kFewResizeRanks,          // Resize blends only tensors of some ranks.
  kNarrowPoolPads,          // A pool's pads must be narrower than its kernel, even if that is dilated.
  kExtremaSkipNaN,          // Reductions and scatters to the greatest or least element pass over NaN.
  kPoolsSkipSpecialValues,  // MaxPool drops NaN, and finds nothing in a window of the lowest values.
  kSortsMisplaceNaN,        // A NaN upsets the order of TopK.
  kRootsLoseInfinity,       // The float32 square root of infinity is NaN.
  kPowersMissZero,          // The float64 exponential of -inf is a tiny number.
  kFloat32InverseDft,       // An inverse DFT divides by its length in float32.
  kPoolsAbsorbZeros,        // A Pad of zeros is merged into the pool after it, whose own pads are no zeros.
  kFloat32Fusions,          // The optimiser fuses steps of other dtypes into kernels that are only right for float32.
  kSaturatingProducts,      // Products of 8-bit activations and int8 weights are added up in pairs, in 16 bits.
  kRoundedActivations,      // A product with 8-bit weights has its float operand rounded to 8 bits too.
  kRoundedWeights,          // A float layer between quantized tensors has its weights rounded to 8 bits.
  kUnsignedActivations,     // The integer kernels take uint8 activations.
  kQuantizedResults,        // A layer runs in integers only if its result is quantized too.
  kFragileProducts,         // A product of dequantized operands may stay in floats, where a MatMulInteger never does.
  k32BitIntegers,           // int64 is computed in 32 bits.
  kIntegersThroughFloat32,  // Quotients, remainders, powers, products and reductions of integers are computed in
                            // float32.
  kSaturatingCasts,         // A Cast to a narrower integer clamps, where PyTorch wraps.
  kUint8OnlyAtTheEnds,      // Only inputs and outputs may be uint8.
  kClampsSkipNaN,           // Relu, Clip, Max and Min give a number for NaN.
  kExtremaMissInfinity,  // The greatest of elements that are all -inf is a finite number, and so is the least of +inf.
  kNoNegativeIndices,    // The indices of a Gather do not count from the end.
  kSizesOnTheHost,  // All that a size depends on is computed on the host, so data may give one only slowly, and only
                    // outside of branches and loops.
  kPowersSkipNaN,   // Exp, Sigmoid, Softmax or Tanh gives a number for NaN.
  kSlowSkipNorm,    // An Add and the layer norm after it are fused into a slower and less exact kernel.
};

/// What the sizes of tensors may depend on.
enum class ShapeSupport : uint8_t { kAny, kFromInputs, kFixed };

/// What a file is written for. By default that is the specification alone.
struct Profile {
  std::string name = "ONNX";  // For messages.
  std::string evidence = {};  // Whether its facts were seen in the runtime, or read.
  bool is_chosen = false;     // By `--target`.
  int opset = 20;
  int oldest_opset = kOldestOpset;
  int newest_opset = INT_MAX;
  std::vector<std::string> avoid = {};  // Operators to replace by their decompositions.
  /// If set, it lacks all others.
  std::optional<std::set<std::string, std::less<>>> operators = {};
  std::vector<OperatorForm> lacks = {};
  /// Tables of the dtypes that the schemas allow and the runtime lacks, as the tools write them.
  std::vector<std::string_view> kernel_gaps = {};
  std::set<DType> absent_dtypes = {};
  ShapeSupport shapes = ShapeSupport::kAny;
  bool enforces_checks = true;                        // Whether a Gather out of range stops it.
  std::set<std::string, std::less<>> domains = {};    // Besides ONNX's own, those whose operators we may choose.
  std::set<Quirk> quirks = {Quirk::kExtremaSkipNaN};  // The specification allows this one.
};

/// The domain of Caffe2's Int8 operators.
inline constexpr std::string_view kCaffe2Domain = "caffe2";

/// The default: standard operators, as ONNX Runtime's CPU provider runs them correctly from release 1.20 on.
Profile default_profile();

/// Of the built-in profiles.
std::vector<std::string> target_names();
Profile built_in_profile(const std::string& name);

/// The profile that `--target` names. Throws `kBadArgument` or `kBadFile`.
Profile find_profile(const std::string& name_or_path);

}  // namespace pt2onnx::inline target
