#include "lower/math/math.h"

namespace pt2onnx::lower {

void register_math(Registry& r) {
  math::register_activations(r);
  math::register_arithmetic(r);
  math::register_bessel_functions(r);
  math::register_bitwise(r);
  math::register_class_losses(r);
  math::register_comparisons(r);
  math::register_ctc_loss(r);
  math::register_differences(r);
  math::register_distributions(r);
  math::register_division(r);
  math::register_dropout(r);
  math::register_error_functions(r);
  math::register_exponentials(r);
  math::register_extrema(r);
  math::register_floats(r);
  math::register_foreach(r);
  math::register_gamma_functions(r);
  math::register_histograms(r);
  math::register_losses(r);
  math::register_norms(r);
  math::register_order(r);
  math::register_polynomials(r);
  math::register_powers(r);
  math::register_random(r);
  math::register_reductions(r);
  math::register_scans(r);
  math::register_search(r);
  math::register_selection(r);
  math::register_trigonometry(r);
  math::register_unique(r);
}

}  // namespace pt2onnx::lower
