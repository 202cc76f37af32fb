#include "graph/attention.h"

#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

Value as_bias(Value mask, DType dtype) {
  return mask.dtype() == DType::kBool ? where(mask, Scalar(0).as(dtype), lowest(dtype)) : cast(mask, dtype);
}

Value attention(const Node& node, const Capabilities& target) {
  const Value q = node.input(0), mask = node.input(3);
  if (q.rank() != 4) return {};
  const Value k = repeat_heads(node.input(1), q.size(1)), v = repeat_heads(node.input(2), q.size(1));
  Value bias = mask ? at_least_1d(as_bias(mask, q.dtype())) : Value();
  if (node.get_int("is_causal") != 0) {
    const Value causal = as_bias(causal_mask(q, k), q.dtype());
    bias = bias ? bias + causal : causal;
  }
  const auto scale = node.find("scale") != nullptr ? std::optional(node.get_float("scale")) : std::nullopt;
  const Value y = as_result_of(node, op::MatMul(cast(attention_weights(q, k, bias, scale), v.dtype()), v));
  if (!mask) return y;
  return clear_blind_rows(y, target.has(Quirk::kExtremaMissInfinity) ? bias > lowest(bias.dtype()) : bias);
}

/// From opset 24 a short last axis is padded rather than broadcast, and ONNX Runtime broadcasts neither of the two.
Value attention_with_full_mask(const Node& node) {
  const Value mask = node.input(3);
  if (!mask) return {};
  const Shape lengths{node.input(0).size(-2), node.input(1).size(-2)};
  const Value full_mask = expand(mask, mask.rank() <= 2 ? lengths : join(subshape(mask.shape(), 0, -2), lengths));
  return full_mask == mask ? Value() : redo(node, {node.input(0), node.input(1), node.input(2), full_mask});
}

Value rotate(Value x, Value cos, Value sin, bool interleaved) {
  const Dim width = x.size(-1), half = floor_div(width, 2);
  const Value a = interleaved ? slice(x, -1, 0, width, 2) : slice(x, -1, 0, half);
  const Value b = interleaved ? slice(x, -1, 1, width, 2) : slice(x, -1, half, width);
  const Values turned{a * cos - b * sin, a * sin + b * cos};
  return interleaved ? reshape_like(stack(turned, -1), x) : concat(turned, -1);
}

Value rotary_embedding(const Node& node) {
  const Value input = node.input(0), positions = node.input(3);
  const bool is_packed = input.rank() == 3;  // [batch, length, heads * width], else [batch, heads, length, width].
  const auto table = [&](Value cache) {
    return unsqueeze(positions ? op::Gather(cache, positions) : cache, {is_packed ? 2 : 1});
  };
  Value x = input;
  if (is_packed) {
    const int64_t heads = node.get_int("num_heads");
    x = reshape(x, {x.size(0), x.size(1), heads, floor_div(x.size(2), heads)});
  }
  const int64_t given_width = node.get_int("rotary_embedding_dim");
  const Dim width = given_width == 0 ? x.size(-1) : given_width;
  Value y =
      rotate(slice(x, -1, 0, width), table(node.input(1)), table(node.input(2)), node.get_int("interleaved") != 0);
  if (width != x.size(-1)) y = concat({y, slice(x, -1, width, INT64_MAX)}, -1);
  return reshape_like(y, input);
}

}  // namespace

void register_attention_rules(Rulebook& rules) {
  rules.decompose({Op::kAttention}, attention);
  rules.always({Op::kAttention}, attention_with_full_mask);
  rules.decompose({Op::kRotaryEmbedding}, rotary_embedding);
}

}  // namespace pt2onnx::legalize
