#include "target/profile.h"

#include "target/onnxruntime_gaps.txt.h"

namespace pt2onnx {

Profile onnxruntime_profile() {
  using enum Quirk;
  return {.name = "ONNX Runtime",
          .kernel_gaps = embedded::kOnnxruntimeGaps,
          .quirks = {kIntegersThroughFloats, kNarrowScatters, kFewOneHots, kFewResizeRanks, kNarrowPoolPads,
                     kExtremaSkipNaN, kPoolsSkipSpecialValues, kSortsMisplaceNaN, kRootsLoseInfinity, kPowersMissZero,
                     kFloat32InverseDft, kPoolsAbsorbZeros, kFloat32Fusions, kSaturatingProducts, kRoundedActivations,
                     kRoundedWeights, kUnsignedActivations}};
}

}  // namespace pt2onnx
