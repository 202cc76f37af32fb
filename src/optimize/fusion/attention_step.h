#pragma once

#include <optional>

#include "graph/graph.h"

namespace pt2onnx::optimize {

/// softmax(scale q k' + mask) v, however it was spelt. The operands are [batch, heads, length, width].
struct AttentionStep {
  Value q;
  Value k;  // Neighbouring heads of q may share one of k and v.
  Value v;
  Value mask = {};  // True, or added to the scores, where a query may attend.
  double scale = 1;
  double softcap = 0;  // If not 0, scores pass through softcap tanh(score / softcap) before they are masked.
  bool clears_blind_rows = false;  // A query that sees no key gives zeros, as in SDPA.
  bool is_sole_user = false;       // Whether nothing else reads what lies between k or v and the result.

  /// The mask as a term of rank 4, with a row for each query. Absent without a mask.
  Value bias() const;
  /// The same step on other operands, in standard operators.
  Value compute(Value queries, Value keys, Value values) const;
};

/// The step that ends in this node. It may build a mask.
std::optional<AttentionStep> as_attention_step(const Node& node);

/// From [batch, heads, length, width] to [batch, length, heads * width], by undoing steps where that is possible.
Value joined_heads(Value x);
/// Whether `joined_heads` needs no Transpose.
bool has_joined_form(Value x);
Value split_heads(Value x, Dim heads);

}  // namespace pt2onnx::optimize
