#include "lower/linalg/linalg.h"

namespace pt2onnx::lower {

void register_linalg(Registry& r) {
  register_triangular(r);
  register_elimination(r);
  register_singular_values(r);
  register_matrix_norms(r);
  register_matrix_functions(r);
  register_vector_products(r);
}

}  // namespace pt2onnx::lower
