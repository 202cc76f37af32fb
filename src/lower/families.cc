#include "lower/linalg/linalg.h"
#include "lower/math/math.h"
#include "lower/nn/nn.h"
#include "lower/quantized/quantized.h"
#include "lower/registry.h"
#include "lower/shape/shape.h"
#include "lower/spectral/spectral.h"

namespace pt2onnx::lower {

void register_families(Registry& registry) {
  register_linalg(registry);
  register_math(registry);
  register_nn(registry);
  register_quantized(registry);
  register_shape(registry);
  register_spectral(registry);
}

}  // namespace pt2onnx::lower
