#include "lower/math/math.h"
#include "lower/nn/nn.h"
#include "lower/registry.h"
#include "lower/shape/shape.h"

namespace pt2onnx {

void register_families(Registry& registry) {
  register_math(registry);
  register_nn(registry);
  register_shape(registry);
}

}  // namespace pt2onnx
