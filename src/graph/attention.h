#pragma once

// The steps of scaled dot-product attention, for the lowerings and the legaliser alike.
// A mask is true, or is added to the scores, where a query may attend.

#include <optional>

#include "graph/value.h"

namespace pt2onnx::inline graph {

/// Neighbouring query heads share a head of keys or values.
Value repeat_heads(Value x, Dim heads);
Value causal_mask(Value q, Value k);
Value apply_mask(Value scores, Value mask);
/// The softmax of the scaled and masked scores.
Value attention_weights(Value q, Value k, MaybeValue mask, std::optional<double> scale);
/// A query that may attend to nothing gives zeros, where a softmax gives NaN.
Value clear_blind_rows(Value y, MaybeValue mask);

}  // namespace pt2onnx::inline graph
