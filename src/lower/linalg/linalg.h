#pragma once

// Dense linear algebra, as small loops of element-wise steps over batches of matrices.

namespace pt2onnx::lower {

class Registry;

void register_linalg(Registry& r);

void register_triangular(Registry& r);
void register_elimination(Registry& r);
void register_singular_values(Registry& r);
void register_matrix_norms(Registry& r);
void register_matrix_functions(Registry& r);
void register_vector_products(Registry& r);

}  // namespace pt2onnx::lower
