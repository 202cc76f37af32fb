#pragma once

namespace pt2onnx::lower {

class Registry;

/// Element-wise operators, reductions, order statistics, random numbers and losses.
void register_math(Registry& r);

namespace math {

void register_activations(Registry& r);
void register_arithmetic(Registry& r);
void register_bessel_functions(Registry& r);
void register_bitwise(Registry& r);
void register_class_losses(Registry& r);
void register_comparisons(Registry& r);
void register_ctc_loss(Registry& r);
void register_differences(Registry& r);
void register_distributions(Registry& r);
void register_division(Registry& r);
void register_dropout(Registry& r);
void register_error_functions(Registry& r);
void register_exponentials(Registry& r);
void register_extrema(Registry& r);
void register_floats(Registry& r);
void register_foreach(Registry& r);
void register_gamma_functions(Registry& r);
void register_histograms(Registry& r);
void register_losses(Registry& r);
void register_norms(Registry& r);
void register_order(Registry& r);
void register_polynomials(Registry& r);
void register_powers(Registry& r);
void register_random(Registry& r);
void register_reductions(Registry& r);
void register_scans(Registry& r);
void register_search(Registry& r);
void register_selection(Registry& r);
void register_trigonometry(Registry& r);
void register_unique(Registry& r);

}  // namespace math
}  // namespace pt2onnx::lower
