// Attention and rotary embeddings that were written out.

#include "optimize/attention.h"

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/microsoft.h"
#include "graph/ops.h"
#include "optimize/formulas.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "optimize/reshapes.h"
#include "optimize/slices.h"
#include "tensor/arithmetic.h"
#include "tensor/identity.h"

namespace pt2onnx::optimize {
namespace {

/// Whether a mask can hide no row wholly. Softmax gives NaN for such a row, and Attention gives zeros.
/// Some runtimes take the least finite number for hidden, too.
bool leaves_every_row_visible(Value mask, int depth = 0) {
  const Node& node = mask.node();
  const auto is_visible = [](double x) { return x > -1e38; };
  if (const Constant* tensor = foldable(mask)) {
    const int64_t length = mask.size(-1).value();
    int64_t seen = 0;
    bool row_is_visible = false;
    return all_elements<double>(*tensor, [&](double x) {
      row_is_visible = row_is_visible || is_visible(x);
      return ++seen % length != 0 || std::exchange(row_is_visible, false);
    });
  }
  const auto is_number = [&](Value x) { return is_visible(uniform_number(x).value_or(NAN)); };
  if (node.op == Op::kWhere) return is_number(node.input(1)) && is_number(node.input(2));
  return node.op == Op::kExpand && depth == 0 && leaves_every_row_visible(node.input(0), 1);
}

Value attend(Value scores, Value mask, Value v) {
  double scale = 1;
  const Node* product = sole_producer(without_scale(scores, scale), Op::kMatMul);
  if (!product || product->input(0).rank() != 4 || product->input(1).rank() != 4 || v.rank() != 4) return {};
  const Value q = without_scale(product->input(0), scale);
  const Value k = swap_axes(without_scale(product->input(1), scale), -1, -2);
  const Shape heads = subshape(q.shape(), 0, 2);
  if (subshape(k.shape(), 0, 2) != heads || subshape(v.shape(), 0, 3) != subshape(k.shape(), 0, 3)) return {};
  if (q.known_empty() || k.known_empty() || v.known_empty()) return {};
  if (mask && (!broadcasts_into(mask.shape(), scores.shape()) || mask.rank() < 2 || !leaves_every_row_visible(mask))) {
    return {};
  }
  return op::Attention(q, k, v, mask, {.scale = scale});
}

/// softmax(scale q k' + mask) v.
Value fuse_attention(Node& node) {
  const Node* softmax = sole_producer(node.input(0), Op::kSoftmax);
  if (!softmax || softmax->get_int("axis") != 3 || node.output().dtype() != DType::kFloat32) return {};
  const Node* sum = sole_producer(softmax->input(0), Op::kAdd);
  if (!sum) return attend(softmax->input(0), {}, node.input(1));
  for (const auto [scores, mask] : both_orders(*sum)) {
    if (const Value fused = attend(scores, mask, node.input(1))) return fused;
  }
  return {};
}

/// Attention shares heads of keys and values by itself.
Value group_heads(Node& node) {
  const Value k = node.input(0).rank() == 4 ? before_repeating_heads(node.input(1)) : Value();
  const Value v = k ? before_repeating_heads(node.input(2)) : Value();
  return v && k.size(1) == v.size(1) ? reapply(node, {node.input(0), k, v, node.input(3)}) : Value();
}

bool is_half_of(Value part, Value x, int64_t which) {
  const std::optional<Window> window = as_window(part);
  if (!window || window->source != x || window->axis != x.rank() - 1) return false;
  const int64_t length = window->end - window->begin;
  return x.size(-1) == 2 * length && window->begin == which * length;
}

/// Whether `value` is (-second half of x, first half of x).
bool is_quarter_turn_of(Value value, Value x) {
  const Node* joined = producer(value, Op::kConcat);
  if (!joined || joined->inputs.size() != 2 || joined->get_int("axis") != x.rank() - 1) return false;
  const Node* negation = producer(joined->input(0), Op::kNeg);
  return negation && is_half_of(negation->input(0), x, 1) && is_half_of(joined->input(1), x, 0);
}

/// Whether the two halves of the last axis are known to be equal. Steps that treat them alike are looked through.
bool repeats_its_half(Value table) {
  constexpr int kMostSteps = 8;
  const Dim width = table.size(-1);
  for (int step = 0; step < kMostSteps && table.size(-1) == width; ++step) {
    const Node& node = table.node();
    const int64_t last = table.rank() - 1;
    if (const Constant* tensor = foldable(table)) {
      const int64_t half = width.value() / 2;
      return same_bits(sliced(*tensor, last, 0, half), sliced(*tensor, last, half, half));
    }
    if (node.op == Op::kConcat) {
      return node.get_int("axis") == last && node.inputs.size() == 2 && node.input(0) == node.input(1);
    }
    const bool is_function = is_elementwise(node.op) && std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                                                                    [](Value x) { return !x || x.numel() == 1; });
    const bool picks_rows = node.op == Op::kGather && node.get_int("axis") < node.input(0).rank() - 1;
    // A slice as wide as its source could still reverse it, which keeps the halves equal.
    if (!is_function && !picks_rows && !is_reshaping(node.op) && node.op != Op::kExpand && node.op != Op::kSlice) break;
    table = node.input(0);
  }
  return false;
}

/// Half of a table of cosines or sines as the operator takes it for a result of this shape: [batch, length, width / 2].
Value as_cache(Value table, const Shape& shape) {
  const bool fits = table.rank() >= 2 && table.rank() <= 4 && (table.rank() == 2 || table.size(-3) == 1) &&
                    table.size(-1) == shape[3] && repeats_its_half(table);
  const Value rows =
      fits ? reshape_cheaply(table, {table.rank() == 4 ? table.size(0) : 1, table.size(-2), shape[3]}) : Value();
  if (!rows) return {};
  const Dim half = floor_div(shape[3], 2);
  return expand(slice(rows, -1, 0, half), {shape[0], shape[2], half});
}

/// Axes that are only equal when the model runs make the result's shape another than that of x.
Value rotate(const Node& straight, const Node& turned, const Shape& shape) {
  for (const auto [x, cosines] : both_orders(straight)) {
    for (const auto [quarter_turn, sines] : both_orders(turned)) {
      if (x.rank() != 4 || shape.size() != 4 || !is_quarter_turn_of(quarter_turn, x)) continue;
      const Value cos_cache = as_cache(cosines, shape);
      const Value sin_cache = as_cache(sines, shape);
      if (cos_cache && sin_cache) return op::RotaryEmbedding(expand(x, shape), cos_cache, sin_cache);
    }
  }
  return {};
}

/// x cos + (-x2, x1) sin.
Value fuse_rotary_embedding(Node& node) {
  if (node.output().dtype() != DType::kFloat32) return {};
  for (const auto [first, second] : both_orders(node)) {
    const Node* straight = sole_producer(first, Op::kMul);
    const Node* turned = sole_producer(second, Op::kMul);
    if (const Value fused = straight && turned ? rotate(*straight, *turned, node.output().shape()) : Value())
      return fused;
  }
  return {};
}

}  // namespace

Value without_scale(Value value, double& scale) {
  const Product product = has_one_use(value) ? as_product(value) : Product();
  if (product.factors.size() != 1 || !(product.coefficient > 0) || std::isinf(product.coefficient)) return value;
  scale *= product.coefficient;
  return product.factors[0];
}

Value before_repeating_heads(Value value) {
  const Node* gather = producer(value, Op::kGather);
  if (!gather || gather->get_int("axis") != 1 || gather->input(1).rank() != 1 || !foldable(gather->input(1))) return {};
  const Value source = gather->input(0);
  const Ints indices = gather->input(1).constant()->ints();
  if (!source.size(1).is_static() || source.size(1) == 0 || std::ssize(indices) % source.size(1).value() != 0)
    return {};
  const int64_t repeats = std::ssize(indices) / source.size(1).value();
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] != i / repeats) return {};
  }
  return source;
}

void add_attention(Patterns& patterns, const Capabilities& target) {
  const bool has_rotary = target.defines(Op::kRotaryEmbedding) || target.profile().domains.contains(kMicrosoftDomain);
  if (has_rotary) patterns.add(Op::kAdd, fuse_rotary_embedding);
  if (!target.defines(Op::kAttention)) return;
  patterns.add(Op::kMatMul, fuse_attention);
  patterns.add(Op::kAttention, group_heads);
}

}  // namespace pt2onnx::optimize
