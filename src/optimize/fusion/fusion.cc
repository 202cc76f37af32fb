#include "optimize/fusion/fusion.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/attention.h"
#include "graph/microsoft.h"
#include "graph/rewrite.h"
#include "optimize/fusion/attention_step.h"
#include "optimize/fusion/cached_attention.h"
#include "optimize/fusion/experts.h"
#include "optimize/match.h"
#include "target/capabilities.h"

namespace pt2onnx::optimize {
namespace {

/// Takes a constant bias off a projection. It is zeros if there is none.
Value take_bias(Value& x) {
  if (const Node* sum = producer(x, Op::kAdd)) {
    for (const auto [product, addend] : both_orders(*sum)) {
      if (!foldable(addend) || addend.shape() != Shape{x.size(2)} || product.shape() != x.shape()) continue;
      x = product;
      return addend;
    }
  }
  return constant(x.dtype(), {x.size(2).value()}, std::vector<double>(x.size(2).value()));
}

Value multi_head_attention(const Node& node) {
  const std::optional<AttentionStep> step = as_attention_step(node);
  if (!step || step->q.dtype() != DType::kFloat32 || step->softcap != 0 || step->k.size(1) != step->q.size(1))
    return {};
  // With one query the operator's own transposes cost more than it saves on a cache that has the heads apart.
  if (!has_joined_form(step->k) || !has_joined_form(step->v)) return {};
  const Value result = node.output();
  Values inputs, biases;
  for (const Value operand : {step->q, step->k, step->v}) {
    Value rows = joined_heads(operand);
    biases.push_back(take_bias(rows));
    inputs.push_back(expand(rows, with_size(rows.shape(), 0, result.size(0))));
  }
  const auto is_zero = [](Value bias) { return is_all(bias, 0); };
  inputs.insert(inputs.end(),
                {std::all_of(biases.begin(), biases.end(), is_zero) ? Value() : concat(biases, 0), {}, step->bias()});
  const ValueType type{result.dtype(), {result.size(0), result.size(2), result.size(1) * result.size(3)}};
  Value y = emit_microsoft("MultiHeadAttention", inputs,
                           {Attribute::of("num_heads", result.size(1).value()), Attribute::of("scale", step->scale)},
                           {type})[0];
  if (!step->clears_blind_rows) return split_heads(y, result.size(1));
  const Value mask = unsqueeze(step->mask, iota(0, 4 - step->mask.rank()));
  if (mask.size(1) != 1) return clear_blind_rows(split_heads(y, result.size(1)), mask);
  const Value is_seen = mask.dtype() == DType::kBool ? mask : mask > lowest(mask.dtype());
  // A product is quicker than a Where, and a blind row holds the mean of the values.
  y = y * reduce_max(cast(squeeze(is_seen, {1}), y.dtype()), {2}, true);
  return split_heads(y, result.size(1));
}

/// The standard operator is newer than this one, which takes its tables by position.
Value rotary_embedding(const Node& node) {
  const Value x = node.input(0);
  if (node.input(3) || (x.dtype() != DType::kFloat32 && x.dtype() != DType::kFloat16)) return {};
  const Dim batch = node.input(1).size(0), length = node.input(1).size(1);
  const auto table = [&](Value rows) {
    rows = reshape(rows, {batch * length, rows.size(2)});
    return known_lt(0, batch) ? rows
                              : pad_axis(rows, 0, 0, length);  // It must not be shorter than an empty batch is long.
  };
  std::vector<Attribute> attributes{Attribute::of("interleaved", node.get_int("interleaved"))};
  if (x.rank() == 3) attributes.push_back(Attribute::of("num_heads", node.get_int("num_heads")));
  const Value places = reshape(arange(batch * length), {batch, length});
  return emit_microsoft("RotaryEmbedding", {x, places, table(node.input(1)), table(node.input(2))}, attributes,
                        {node.output().type()})[0];
}

template <typename Fusion>
void fuse_each(Fusion fusion) {
  rewrite([&](const Node& node) {
    const Value fused = fusion(node);
    return fused ? Replacement{fused} : Replacement{};
  });
}

}  // namespace

void fuse_for_microsoft(const Profile& target) {
  const Capabilities capabilities(target);
  fuse_cached_attention();
  fuse_each([&](const Node& node) { return node.scope->parent == nullptr ? multi_head_attention(node) : Value(); });
  fuse_each([&](const Node& node) {
    if (node.op == Op::kPad) return fuse_experts(node);
    return node.op == Op::kRotaryEmbedding && !capabilities.defines(node.op) ? rotary_embedding(node) : Value();
  });
}

}  // namespace pt2onnx::optimize
