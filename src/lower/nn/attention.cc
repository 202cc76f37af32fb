// Scaled dot-product attention, and the fused layers of `nn.MultiheadAttention` and `nn.TransformerEncoderLayer`.

#include "graph/attention.h"

#include <algorithm>

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

struct Attention {
  Value q;
  Value k;
  Value v;
  OptionalValue mask = {};  // True, or added to the scores, where a query may attend.
  bool is_causal = false;
  std::optional<double> scale = {};
};

Attention normalized(Attention a) {
  require(std::min({a.q.rank(), a.k.rank(), a.v.rank()}) >= 2, "attention needs tensors with at least two axes");
  if (!a.mask) return a;
  Value mask = unsqueeze(*a.mask, iota(0, std::max<int64_t>(2 - a.mask->rank(), 0)));
  if (mask.dtype() != DType::kBool) mask = cast(mask, a.q.dtype());
  if (a.is_causal)
    mask = mask.dtype() == DType::kBool ? mask & causal_mask(a.q, a.k) : apply_mask(mask, causal_mask(a.q, a.k));
  a.mask = mask;
  a.is_causal = false;
  return a;
}

Attention with_repeated_heads(Attention a) {
  a.k = repeat_heads(a.k, a.q.size(-3));
  a.v = repeat_heads(a.v, a.q.size(-3));
  return a;
}

Value weights_of(const Attention& a) {
  const DType wide = computation_dtype(a.q.dtype());
  const OptionalValue mask = a.is_causal ? causal_mask(a.q, a.k) : a.mask;
  return cast(attention_weights(cast(a.q, wide), cast(a.k, wide), mask, a.scale), a.q.dtype());
}

// ONNX's Attention takes [batch, heads, length, features], and broadcasts only the mask.
bool fits_onnx(const Attention& a, bool is_grouped) {
  if (a.q.rank() != 4 || a.k.rank() != 4 || a.v.rank() != 4 || (a.mask && a.mask->rank() > 4)) return false;
  if (a.q.known_empty() || a.k.known_empty() || a.v.known_empty() || a.scale.value_or(1) <= 0) return false;
  const auto alike = [](Dim x, Dim y) { return x == y || (x != 1 && y != 1 && !known_ne(x, y)); };
  return alike(a.q.size(0), a.k.size(0)) && alike(a.k.size(0), a.v.size(0)) && alike(a.k.size(1), a.v.size(1)) &&
         (is_grouped || a.k.size(1) == 1 || alike(a.q.size(1), a.k.size(1)));
}

Value dropout(Value weights, double p) { return p == 0 ? weights : call("dropout", {weights, p, true}).value(); }

Value scaled_dot_product_attention(Value q, Value k, Value v, OptionalValue mask, double dropout_p, bool is_causal,
                                   std::optional<double> scale, bool enable_gqa) {
  Attention a = normalized({q, k, v, mask, is_causal, scale});
  if (dropout_p == 0 && fits_onnx(a, enable_gqa)) {
    return op::Attention(q, k, v, a.mask, {.is_causal = a.is_causal, .scale = scale});
  }
  if (enable_gqa) a = with_repeated_heads(a);
  return clear_blind_rows(call("matmul", {dropout(weights_of(a), dropout_p), a.v}).value(), a.mask);
}

Values attention_with_weights(Value q, Value k, Value v, OptionalValue mask, double dropout_p, bool is_causal,
                              OptionalValue dropout_mask, std::optional<double> scale, bool enable_gqa) {
  if (dropout_mask) refuse("attention with a given dropout mask is only for testing PyTorch's kernels");
  if (mask && mask->dtype() == DType::kBool) mask = cast(*mask, q.dtype());  // This spelling adds any mask.
  Attention a = normalized({q, k, v, mask, is_causal, scale});
  if (enable_gqa) a = with_repeated_heads(a);
  const Value weights = dropout(clear_blind_rows(weights_of(a), a.mask), dropout_p);
  return {call("matmul", {weights, a.v}).value(), weights};
}

// The kernels' further results serve the backward pass, and are not provided.
Values only_first(Value result, size_t count) {
  Values results(count);
  results[0] = result;
  return results;
}

Values flash_attention_for_cpu(Value q, Value k, Value v, double dropout_p, bool is_causal, OptionalValue mask,
                               std::optional<double> scale) {
  return only_first(scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal, scale, true), 2);
}

Values flash_attention(Value q, Value k, Value v, double dropout_p, bool is_causal, Ignored /*return_debug_mask*/,
                       std::optional<double> scale) {
  if (is_causal && q.size(-2) != k.size(-2)) refuse("causal flash attention needs as many queries as keys");
  return only_first(scaled_dot_product_attention(q, k, v, {}, dropout_p, is_causal, scale, true), 9);
}

Values efficient_attention(Value q, Value k, Value v, OptionalValue bias, Ignored /*compute_log_sumexp*/,
                           double dropout_p, bool is_causal, std::optional<double> scale) {
  return only_first(scaled_dot_product_attention(q, k, v, bias, dropout_p, is_causal, scale, false), 4);
}

Value split_heads(Value x, int64_t heads) {
  return swap_axes(reshape(x, {x.size(0), x.size(1), heads, floor_div(x.size(2), heads)}), 1, 2);
}

Value merge_heads(Value x) { return reshape(swap_axes(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)}); }

// The fused layers' masks are nonzero where a key is hidden. Type 1 is [batch, keys].
OptionalValue visible_keys(const OptionalValue& hidden, std::optional<int64_t> mask_type) {
  if (!hidden) return std::nullopt;
  const Value visible = ~cast(*hidden, DType::kBool);
  return visible.rank() == 2 && mask_type != 0 ? unsqueeze(visible, {1, 2}) : visible;
}

Values multi_head_attention(Value q, Value k, Value v, int64_t features, int64_t heads, Value in_weight, Value in_bias,
                            Value out_weight, Value out_bias, OptionalValue mask, bool need_weights,
                            bool average_weights, std::optional<int64_t> mask_type) {
  const auto project = [&](Value x, int64_t part) {
    const auto own = [&](Value all) { return slice(all, 0, part * features, (part + 1) * features); };
    return split_heads(linear(x, own(in_weight), own(in_bias)), heads);
  };
  const Attention a{project(q, 0), project(k, 1), project(v, 2), visible_keys(mask, mask_type)};
  const Value weights = weights_of(a);
  const Value y = linear(merge_heads(op::MatMul(weights, a.v)), out_weight, out_bias);
  if (!need_weights) return {y, Value()};
  return {y, average_weights ? reduce_mean(weights, {1}) : weights};
}

Value encoder_layer(Value x, int64_t features, int64_t heads, Value in_weight, Value in_bias, Value out_weight,
                    Value out_bias, bool use_gelu, bool norm_first, double eps, Value scale_1, Value shift_1,
                    Value scale_2, Value shift_2, Value up_weight, Value up_bias, Value down_weight, Value down_bias,
                    OptionalValue mask, std::optional<int64_t> mask_type) {
  const auto residual = [&](Value input, Value scale, Value shift, const auto& layer) {
    const auto norm = [&](Value y) { return call("layer_norm", {y, Ints{features}, scale, shift, eps}).value(); };
    return norm_first ? input + layer(norm(input)) : norm(input + layer(input));
  };
  x = residual(x, scale_1, shift_1, [&](Value y) {
    return multi_head_attention(y, y, y, features, heads, in_weight, in_bias, out_weight, out_bias, mask, false, false,
                                mask_type)[0];
  });
  return residual(x, scale_2, shift_2, [&](Value y) {
    return linear(call(use_gelu ? "gelu" : "relu", {linear(y, up_weight, up_bias)}).value(), down_weight, down_bias);
  });
}

}  // namespace

void register_attention(Registry& r) {
  constexpr std::string_view kFirstOnly = "Only the first result is provided.";
  r.add("scaled_dot_product_attention", scaled_dot_product_attention).layout(ResultLayout::kOwn).autocast();
  r.add("_scaled_dot_product_attention_math", attention_with_weights)
      .limit("No `dropout_mask`.")
      .layout(ResultLayout::kOwn);
  r.add("_scaled_dot_product_flash_attention_for_cpu", flash_attention_for_cpu)
      .limit(kFirstOnly)
      .layout(ResultLayout::kOwn);
  r.add("_scaled_dot_product_flash_attention", flash_attention).limit(kFirstOnly).layout(ResultLayout::kOwn);
  r.add("_scaled_dot_product_efficient_attention", efficient_attention).limit(kFirstOnly).layout(ResultLayout::kOwn);
  r.add("_native_multi_head_attention", multi_head_attention).layout(ResultLayout::kOwn).autocast();
  r.add("_transformer_encoder_layer_fwd", encoder_layer);
}

}  // namespace pt2onnx::lower
