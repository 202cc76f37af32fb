#include "lower/shape/shape.h"

namespace pt2onnx::lower {

void register_shape(Registry& r) {
  register_reshapes(r);
  register_permutations(r);
  register_slices(r);
  register_copies(r);
  register_reinterpretation(r);
  register_joins(r);
  register_splits(r);
  register_repeats(r);
  register_diagonals(r);
  register_padding(r);
  register_factories(r);
  register_ranges(r);
  register_gathers(r);
  register_scatters(r);
  register_segments(r);
  register_advanced_indexing(r);
}

}  // namespace pt2onnx::lower
