#include "optimize/optimize.h"

#include "optimize/patterns.h"

namespace pt2onnx {

void optimize(const OptimizeOptions& /*options*/) { tidy(); }

void tidy() {
  Patterns patterns;
  add_identities(patterns);
  add_chains(patterns);
  patterns.apply();
}

}  // namespace pt2onnx
