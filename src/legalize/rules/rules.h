#pragma once

// What every file of rules needs, and the families that they register.

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "legalize/rulebook.h"

namespace pt2onnx::legalize {

void register_arithmetic_rules(Rulebook& rules);
void register_attention_rules(Rulebook& rules);
void register_bit_rules(Rulebook& rules);
void register_comparison_rules(Rulebook& rules);
void register_control_rules(Rulebook& rules);
void register_float64_rules(Rulebook& rules);
void register_function_rules(Rulebook& rules);
void register_indexing_rules(Rulebook& rules);
void register_integer_rules(Rulebook& rules);
void register_matrix_rules(Rulebook& rules);
void register_normalization_rules(Rulebook& rules);
void register_quantization_rules(Rulebook& rules);
void register_random_rules(Rulebook& rules);
void register_reduction_rules(Rulebook& rules);
void register_region_rules(Rulebook& rules);
void register_resampling_rules(Rulebook& rules);
void register_shape_rules(Rulebook& rules);
void register_signal_rules(Rulebook& rules);
void register_slicing_rules(Rulebook& rules);
void register_variants(Rulebook& rules);
void register_window_rules(Rulebook& rules);

Value float64_erf(Value x);

/// Narrow floats compute in float32, as a fused kernel would.
inline Value widened(Value x) { return cast(x, computation_dtype(x.dtype())); }

inline Value as_result_of(const Node& node, Value x) { return cast(x, node.output().dtype()); }

/// The node's operator and attributes on other inputs.
inline Value redo(const Node& node, Values inputs) {
  return Builder::current().emit_like(node, std::move(inputs)).front();
}

/// A step that changes no element, and that no optimiser looks through.
inline Value fenced(Value x) { return maximum(x, lowest(x.dtype())); }

/// The numbers of an input that must be constant, such as axes.
inline Ints constant_ints(const Node& node, size_t input) {
  std::optional<Ints> numbers = known_ints(node.input(input));
  if (!numbers) refuse("input {} of {} must be known at export time", input, node.op_type());
  return *std::move(numbers);
}

/// A vector that broadcasts along one axis of a tensor of this rank. One element stays as it is.
inline Value along_axis(Value vector, int64_t axis, int64_t rank) {
  if (vector.rank() == 0 || axis == rank - 1) return vector;
  return unsqueeze(vector, iota(1, rank - axis));
}

}  // namespace pt2onnx::legalize
