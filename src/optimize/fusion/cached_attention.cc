// GroupQueryAttention is causal whatever the mask says, gives numbers for a query that sees nothing, and fails on a
// batch of several new tokens after a past. Nothing about a mask has to be proved here: an If looks at the real one.

#include "optimize/fusion/cached_attention.h"

#include <algorithm>
#include <unordered_set>

#include "graph/algebra.h"
#include "graph/control.h"
#include "graph/microsoft.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "graph/walk.h"
#include "optimize/fusion/attention_step.h"
#include "optimize/match.h"
#include "tensor/dim_expr.h"
#include "tensor/substitution.h"

namespace pt2onnx::optimize {
namespace {

constexpr int64_t kLengthAxis = 2;

struct CachedStep {
  Node* node;
  AttentionStep step;
};

Value past_of(Value present) { return present.node().input(0); }
Value news_of(Value present) { return resolve(present.node().input(1)); }

/// Whether the value extends an input, and is read by one node and by the graph's outputs alone.
bool is_cache(Value present) {
  const Node* joined = producer(present, Op::kConcat);
  if (!joined || joined->inputs.size() != 2 || joined->get_int("axis") != kLengthAxis) return false;
  const Values& outputs = Builder::current().graph().main().outputs;
  const auto given_out = std::count(outputs.begin(), outputs.end(), present);
  return past_of(present).node().op == Op::kInput && present.data().uses == given_out + 1;
}

std::vector<CachedStep> find_cached_steps() {
  constexpr int64_t kWidthStep = 8;
  std::vector<CachedStep> found;
  Builder& builder = Builder::current();
  for (Node* node : schedule(builder.graph())) {
    if (node->scope != &builder.graph().main()) continue;
    const LocationScope place(*node->location);
    const std::optional<AttentionStep> step = as_attention_step(*node);
    if (!step || !step->is_sole_user || step->k == step->v || !is_cache(step->k) || !is_cache(step->v)) continue;
    if (step->v.size(3) == step->q.size(3) && mod(step->q.size(3), kWidthStep) == 0) found.push_back({node, *step});
  }
  return found;
}

/// The length of an input, the mask, that the model reshapes to `total` columns.
std::optional<Dim> length_of_mask(const std::vector<Node*>& nodes, Dim total) {
  for (const Node* node : nodes) {
    if (node->op != Op::kReshape || node->scope->parent != nullptr) continue;
    Value source = node->input(0);
    while (source.node().op == Op::kCast) source = source.node().input(0);
    Shape after = node->output().shape();
    if (source.node().op != Op::kInput || source.rank() != 2 || after.size() < 2) continue;
    after.erase(std::remove(after.begin() + 1, after.end(), Dim(1)), after.end());
    if (after.size() == 2 && after[1] == total && !known_ne(after[0], source.size(0)) && source.size(1) != total)
      return source.size(1);
  }
  return std::nullopt;
}

/// PyTorch then raises unless the past is as long as the mask says. So the file may go by the mask, and take a longer
/// past for a buffer with room to spare. That needs every input of that length to be a cache that is fused.
void measure_past_by_mask(const std::vector<CachedStep>& steps) {
  const Value first = steps.front().step.k;
  const Dim total = first.size(kLengthAxis), past = past_of(first).size(kLengthAxis);
  const std::vector<Node*> nodes = schedule(Builder::current().graph());
  const std::optional<Dim> mask_length = length_of_mask(nodes, total);
  if (!mask_length) return;
  Substitution by_mask;
  std::unordered_set<const Node*> caches;
  for (const CachedStep& cached : steps) {
    for (const Value present : {cached.step.k, cached.step.v}) {
      const Dim own = past_of(present).size(kLengthAxis);
      const bool is_as_long = own == past || (cached.step.mask && cached.step.mask.size(-1) == total);
      if (own.is_static() || as_atom(own) == nullptr || !is_as_long) return;
      by_mask.set(as_atom(own), *mask_length - (total - past));
      caches.insert(&present.node());
    }
  }
  const auto is_long_as_past = [&](Value value) {
    const auto changes = [&](Dim size) { return !size.is_unknown() && by_mask(size) != size; };
    return value && value.node().op == Op::kInput && std::any_of(value.shape().begin(), value.shape().end(), changes);
  };
  const auto reads_past = [&](const Values& values) {
    return std::any_of(values.begin(), values.end(), is_long_as_past);
  };
  for (const Node* node : nodes) {
    if (node->op != Op::kSizes && !caches.contains(node) && reads_past(node->inputs)) return;
  }
  if (reads_past(Builder::current().graph().main().outputs)) return;
  respell_sizes([&](Dim size) { return by_mask(size); });
  for (const Node* node : nodes) {
    if (node->op == Op::kInput && node->scope->parent == nullptr) continue;
    for (const Value output : node->outputs) {
      for (Dim& size : output.data().type.shape) size = size.is_unknown() ? size : by_mask(size);
      if (!output.data().contents) continue;
      for (Dim& size : *output.data().contents) size = by_mask(size);
    }
  }
}

Value are_equal(const Shape& a, const Shape& b) {
  Shape differences;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) differences.push_back(a[i] - b[i]);
  }
  if (differences.empty()) return Scalar(true).as(DType::kBool);
  return equal(reduce_sum(op::Abs(sizes(differences)), {0}), 0);
}

Value both_hold(Value a, Value b) { return a.known_number() == 1 ? b : b.known_number() == 1 ? a : a & b; }

/// Whether the bias hides all later tokens, and leaves each query something to see.
Value is_causal_and_sighted(Value bias, Dim past) {
  const bool is_half = bias.dtype() == DType::kFloat16;
  const double hidden = is_half ? -6e4 : -1e30, visible = is_half ? -1e4 : -1e9;
  const Value is_later = arange(bias.size(3)) > arange_along(bias.size(2), 0, 2) + past;
  const Value leak = reduce_max(where(is_later, bias, lowest(bias.dtype())), {0, 1, 2, 3});
  return (leak < hidden) & (reduce_min(reduce_max(bias, {3}), {0, 1, 2}) > visible);
}

class CachedAttention {
 public:
  explicit CachedAttention(const CachedStep& cached) : step_(cached.step), result_(cached.node->output()) {
    step_.q = resolve(step_.q);
    step_.mask = resolve(step_.mask);
    bias_ = step_.bias();
    if (bias_) bias_ = maximum(bias_, step_.q.dtype() == DType::kFloat16 ? -65504.0 : -3e38);
  }

  void replace() {
    Values results = branch(
        suits_kernel(), [&] { return fused(); }, [&] { return general(); });
    const Shape joined{result_.size(0), result_.size(2), result_.size(1) * result_.size(3)};
    result_.data().replacement = split_heads(assume_shape(results[0], joined), result_.size(1));
    step_.k.data().replacement = assume_shape(results[1], kept_type(step_.k).shape);
    step_.v.data().replacement = assume_shape(results[2], kept_type(step_.v).shape);
  }

 private:
  Dim total() const { return step_.k.size(kLengthAxis); }
  static Dim used_length(Value present) { return present.size(kLengthAxis) - news_of(present).size(kLengthAxis); }
  static bool may_be_buffer(Value present) { return past_of(present).size(kLengthAxis) != used_length(present); }

  static ValueType kept_type(Value present) {
    const Dim length = present.size(kLengthAxis), room = past_of(present).size(kLengthAxis);
    return {present.dtype(),
            with_size(present.shape(), kLengthAxis, may_be_buffer(present) ? max(room, length) : length)};
  }

  Value suits_kernel() const {
    const Dim batch = q_.size(0), count = q_.size(1), past = used_length(step_.k);
    const Dim room = min(past_of(step_.k).size(kLengthAxis), past_of(step_.v).size(kLengthAxis));
    Value suits = are_equal({k_.size(0), v_.size(0), result_.size(0), k_.size(1), v_.size(1), step_.v.size(kLengthAxis),
                             bias_ ? bias_.size(2) : 1, bias_ ? bias_.size(3) : total()},
                            {batch, batch, batch, count, count, total(), count, total()});
    const Value least = to_value(min(min(batch, count), min(past, room - past) + 1));
    suits = both_hold(suits, least > 0);
    suits = both_hold(suits, to_value(min(min(batch, count) - 1, past)) < 1);
    return bias_ ? both_hold(suits, is_causal_and_sighted(bias_, past)) : suits;
  }

  Values fused() const {
    std::vector<Attribute> attributes{Attribute::of("kv_num_heads", step_.k.size(1).value()),
                                      Attribute::of("num_heads", step_.q.size(1).value()),
                                      Attribute::of("scale", step_.scale)};
    if (step_.softcap != 0) attributes.push_back(Attribute::of("softcap", step_.softcap));
    return emit_microsoft("GroupQueryAttention",
                          {q_, k_, v_, past_of(step_.k), past_of(step_.v), last_places_, total_, {}, {}, {}, bias_},
                          std::move(attributes), {q_.type(), kept_type(step_.k), kept_type(step_.v)});
  }

  Values general() const {
    Values seen, kept;
    for (const auto& [present, news] : {std::pair(step_.k, k_), std::pair(step_.v, v_)}) {
      // Without the Identity, the builder would find the very nodes that are being replaced.
      const Value past = past_of(present), fresh = split_heads(op::Identity(news), present.size(1));
      if (!may_be_buffer(present)) {
        seen.push_back(op::Concat({past, fresh}, {.axis = kLengthAxis}));
        kept.push_back(seen.back());
        continue;
      }
      seen.push_back(concat({slice(past, kLengthAxis, 0, used_length(present)), fresh}, kLengthAxis));
      kept.push_back(
          concat({seen.back(), slice(past, kLengthAxis, present.size(kLengthAxis), INT64_MAX)}, kLengthAxis));
    }
    return {joined_heads(step_.compute(split_heads(op::Identity(q_), step_.q.size(1)), seen[0], seen[1])), kept[0],
            kept[1]};
  }

  AttentionStep step_;
  Value result_;
  Value bias_;
  Value q_ = joined_heads(resolve(step_.q));
  Value k_ = joined_heads(news_of(step_.k));
  Value v_ = joined_heads(news_of(step_.v));
  /// Padding is left to the bias, so every row has the whole length. Layers share these, since they lie outside the If.
  Value total_ = cast(to_value(total()), DType::kInt32);
  Value last_places_ = op::Expand(total_ - 1, sizes({q_.size(0)}));
};

}  // namespace

void fuse_cached_attention() {
  const std::vector<CachedStep> steps = find_cached_steps();
  if (steps.empty()) return;
  measure_past_by_mask(steps);
  for (const CachedStep& cached : steps) {
    const LocationScope place(*cached.node->location);
    // The mask that a step builds has to have the sizes that hold now.
    CachedAttention({cached.node, as_attention_step(*cached.node).value_or(cached.step)}).replace();
  }
}

}  // namespace pt2onnx::optimize
