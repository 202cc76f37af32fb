#include "optimize/fusion/attention_step.h"

#include <cfloat>
#include <cmath>

#include "graph/algebra.h"
#include "graph/attention.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "optimize/attention.h"
#include "optimize/formulas.h"
#include "optimize/match.h"
#include "optimize/reshapes.h"

namespace pt2onnx::optimize {
namespace {

bool swaps_heads_and_length(const Node& node) {
  return node.op == Op::kTranspose && node.get_ints("perm") == Ints{0, 2, 1, 3};
}

bool keeps_heads(const Node& expansion) {
  const Value x = expansion.input(0);
  return x.rank() == 4 && x.size(1) == expansion.output().size(1) && x.size(3) == expansion.output().size(3);
}

/// The tensor of shared heads behind keys or values.
Value before_sharing(Value x, bool& is_sole_user) {
  Value source = before_repeating_heads(x);
  const Node* expansion = producer(before_reshaping(x), Op::kExpand);
  if (!source && expansion != nullptr && before_reshaping(expansion->input(0)).shape() == with_size(x.shape(), 1, 1)) {
    source = before_reshaping(expansion->input(0));
    is_sole_user = is_sole_user && has_one_use(expansion->output());
  }
  if (source) is_sole_user = is_sole_user && has_one_use(x);
  return source ? source : x;
}

/// Takes `scores` as scale q k', perhaps capped.
bool read_scores(Value scores, AttentionStep& step) {
  double scale = 1;
  scores = without_scale(scores, scale);
  if (const Node* cap = sole_producer(scores, Op::kTanh)) {
    step.softcap = scale;
    scores = without_scale(cap->input(0), scale);
  }
  const Node* product = sole_producer(scores, Op::kMatMul);
  if (!product || product->input(0).rank() != 4 || product->input(1).rank() != 4) return false;
  step.q = without_scale(product->input(0), scale);
  const Value turned = without_scale(product->input(1), scale);
  const Node* turn = producer(turned, Op::kTranspose);
  if (!turn) return false;
  Ints order = turn->get_ints("perm");
  std::swap(order[2], order[3]);
  step.k = transpose(turn->input(0), order);
  step.scale = scale;
  step.is_sole_user = has_one_use(turned);
  return true;
}

std::optional<AttentionStep> as_written_out(const Node& node) {
  const Node* softmax = sole_producer(node.input(0), Op::kSoftmax);
  if (!softmax || softmax->get_int("axis") != 3 || node.input(0).rank() != 4 || node.input(1).rank() != 4)
    return std::nullopt;
  const Value scores = softmax->input(0);
  const auto with_mask = [&](Value unmasked, Value mask) -> std::optional<AttentionStep> {
    AttentionStep step{.q = {}, .k = {}, .v = node.input(1), .mask = mask};
    return read_scores(unmasked, step) ? std::optional(step) : std::nullopt;
  };
  if (const Node* sum = sole_producer(scores, Op::kAdd)) {
    const std::optional<AttentionStep> step = with_mask(sum->input(0), sum->input(1));
    return step ? step : with_mask(sum->input(1), sum->input(0));
  }
  const Node* choice = sole_producer(scores, Op::kWhere);
  if (!choice) return with_mask(scores, {});
  // A fill so low that adding a score to it changes nothing.
  constexpr double kAbsorbsScores = -1e30;
  for (const size_t side : {1, 2}) {
    const std::optional<double> fill = scalar_beside(choice->input(side), scores);
    if (!fill || !(*fill < kAbsorbsScores)) continue;
    const Value low = choice->input(side), condition = choice->input(0);
    return with_mask(choice->input(3 - side), side == 1 ? where(condition, low, 0) : where(condition, 0, low));
  }
  return std::nullopt;
}

std::optional<AttentionStep> as_operator(const Node& node) {
  AttentionStep step{node.input(0), node.input(1), node.input(2), node.input(3)};
  if (step.q.rank() != 4 || !step.q.size(3).is_static() || (step.mask && node.get_int("is_causal") != 0))
    return std::nullopt;
  step.clears_blind_rows = static_cast<bool>(step.mask);
  if (node.get_int("is_causal") != 0) step.mask = causal_mask(step.q, step.k);
  step.scale = node.find("scale") != nullptr ? node.get_float("scale")
                                             : 1 / std::sqrt(static_cast<double>(step.q.size(3).value()));
  step.is_sole_user = true;
  return step;
}

}  // namespace

Value AttentionStep::bias() const {
  if (!mask) return {};
  const DType dtype = q.dtype();
  // SDPA's blind rows are cleared afterwards, and must not be NaN until then.
  const Value least = Scalar(dtype == DType::kFloat16 ? -65504.0 : -double{FLT_MAX}).as(dtype);
  Value term = mask.dtype() == DType::kBool ? where(mask, 0, least) : cast(mask, dtype);
  if (mask.dtype() != DType::kBool && clears_blind_rows) term = maximum(term, least);
  term = unsqueeze(term, iota(0, 4 - term.rank()));
  if (term.size(2) == q.size(2) && term.size(3) == k.size(2)) return term;
  return op::Expand(term,
                    sizes({term.size(2) == q.size(2) ? 1 : q.size(2), term.size(3) == k.size(2) ? 1 : k.size(2)}));
}

Value AttentionStep::compute(Value queries, Value keys, Value values) const {
  if (clears_blind_rows) return op::Attention(queries, keys, values, mask, {.scale = scale});
  Value scores = op::MatMul(queries, swap_axes(repeat_heads(keys, queries.size(1)), 2, 3));
  scores = softcap == 0 ? scores * scale : op::Tanh(scores * (scale / softcap)) * softcap;
  return op::MatMul(op::Softmax(mask ? apply_mask(scores, mask) : scores), repeat_heads(values, queries.size(1)));
}

std::optional<AttentionStep> as_attention_step(const Node& node) {
  if (node.op != Op::kAttention && node.op != Op::kMatMul) return std::nullopt;
  const DType dtype = node.output().dtype();
  if (dtype != DType::kFloat32 && (dtype != DType::kFloat16 || node.op != Op::kAttention)) return std::nullopt;
  std::optional<AttentionStep> step = node.op == Op::kAttention ? as_operator(node) : as_written_out(node);
  if (!step || (step->mask && step->mask.rank() > 4)) return std::nullopt;
  bool is_sole_user = step->is_sole_user;
  const Value k = before_sharing(step->k, is_sole_user), v = before_sharing(step->v, is_sole_user);
  if (k.size(1) == v.size(1)) {
    step->k = k;
    step->v = v;
    step->is_sole_user = is_sole_user;
  }
  for (const Value operand : {step->q, step->k, step->v}) {
    const Dim width = operand.size(1) * operand.size(3);
    if (!width.is_static() || width == 0 || operand.known_empty() || operand.dtype() != dtype) return std::nullopt;
  }
  const bool fits = step->k.size(1) == step->v.size(1) && mod(step->q.size(1), step->k.size(1)) == 0 &&
                    node.output().size(1) == step->q.size(1);
  return fits ? step : std::nullopt;
}

bool has_joined_form(Value x) {
  const Node& node = x.node();
  const bool passes_through = node.op == Op::kRotaryEmbedding || (node.op == Op::kExpand && keeps_heads(node));
  return passes_through ? has_joined_form(node.input(0)) : node.op == Op::kTranspose || is_reshaping(node.op);
}

Value joined_heads(Value x) {
  const Node& node = x.node();
  const Shape joined{x.size(0), x.size(2), x.size(1) * x.size(3)};
  const LocationScope place(*node.location);
  if (node.op == Op::kExpand && keeps_heads(node)) return expand(joined_heads(node.input(0)), joined);
  if (node.op == Op::kRotaryEmbedding) {
    return reapply_with(node, {joined_heads(node.input(0)), node.input(1), node.input(2), node.input(3)}, "num_heads",
                        x.size(1).value());
  }
  const Value rows = swaps_heads_and_length(node) ? node.input(0) : swap_axes(x, 1, 2);
  if (before_reshaping(rows).shape() == joined) return before_reshaping(rows);
  return assume_shape(op::Reshape(rows, ints({0, 0, joined[2].value()})), joined);
}

Value split_heads(Value x, Dim heads) {
  return swap_axes(op::Reshape(x, sizes({0, 0, heads, floor_div(x.size(2), heads)})), 1, 2);
}

}  // namespace pt2onnx::optimize
