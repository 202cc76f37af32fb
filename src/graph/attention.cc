#include "graph/attention.h"

#include "graph/algebra.h"
#include "graph/ops.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::inline graph {

Value repeat_heads(Value x, Dim heads) {
  if (x.size(-3) == heads || x.size(-3) == 1) return x;
  const int64_t inner = x.rank() - 2;
  const Shape repeated = with_inserted(x.shape(), inner, floor_div(heads, x.size(-3)));
  return reshape(expand(unsqueeze(x, {inner}), repeated), with_size(x.shape(), -3, heads));
}

Value causal_mask(Value q, Value k) { return arange(k.size(-2)) <= arange_along(q.size(-2), 0, 2); }

Value apply_mask(Value scores, Value mask) {
  if (mask.dtype() == DType::kBool) return where(mask, scores, lowest(scores.dtype()));
  return scores + cast(mask, scores.dtype());
}

Value attention_weights(Value q, Value k, MaybeValue mask, std::optional<double> scale) {
  const Value factor = scale ? Scalar(*scale).as(q.dtype())
                             : cast(1 / op::Sqrt(Scalar(q.size(-1)).as(computation_dtype(q.dtype()))), q.dtype());
  // Scaling first keeps narrow floats from overflowing.
  Value scores = op::MatMul(factor.known_number() == 1 ? q : q * factor, swap_axes(k, -1, -2));
  if (q.known_empty() || k.known_empty()) scores = full_like(scores, 0);
  return op::Softmax(mask ? apply_mask(scores, mask) : scores);
}

Value clear_blind_rows(Value y, MaybeValue mask) {
  if (!mask || mask.known_empty()) return y;
  const Value best = reduce_max(mask, {-1}, true);
  if (best.dtype() == DType::kBool) return where(best, y, 0);
  const Value is_blind = equal(best, lowest(best.dtype()));
  const auto is_false = [](int64_t flag) { return flag == 0; };
  return is_blind.constant() && all_elements<int64_t>(*is_blind.constant(), is_false) ? y : where(is_blind, 0, y);
}

}  // namespace pt2onnx::inline graph
