#include "target/profile.h"

#include "graph/microsoft.h"
#include "target/onnxruntime_gaps.txt.h"

namespace pt2onnx {

Profile default_profile() {
  using enum Quirk;
  return {.name = "ONNX Runtime",
          .kernel_gaps = embedded::kOnnxruntimeGaps,
          .quirks = {kIntegersThroughFloats, kNarrowScatters, kFewOneHots, kFewResizeRanks, kNarrowPoolPads,
                     kExtremaSkipNaN, kPoolsSkipSpecialValues, kSortsMisplaceNaN, kRootsLoseInfinity, kPowersMissZero,
                     kFloat32InverseDft, kPoolsAbsorbZeros, kFloat32Fusions, kSaturatingProducts, kRoundedActivations,
                     kRoundedWeights, kUnsignedActivations}};
}

Profile find_profile(const std::string& name_or_path) {
  if (name_or_path != "onnxruntime") throw Error(kBadArgument, "there is no target `{}`", name_or_path);
  Profile profile = default_profile();
  profile.opset = 23;
  profile.domains.emplace(kMicrosoftDomain);
  return profile;
}

}  // namespace pt2onnx
