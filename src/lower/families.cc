#include "lower/registry.h"

namespace pt2onnx {

void register_families([[maybe_unused]] Registry& registry) {}

}  // namespace pt2onnx
