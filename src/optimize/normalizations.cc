// Layer norm and RMS norm that were written out, and the scale and shift that follow them.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "optimize/formulas.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

/// A mean over the last axes, which it keeps.
struct Mean {
  Value of;
  int64_t first_axis = 0;
};

std::optional<Mean> as_trailing_mean(Value value) {
  const Node* mean = producer(value, Op::kReduceMean);
  std::optional<Ints> axes = mean && mean->input(1) ? known_ints(mean->input(1)) : std::nullopt;
  if (!axes || axes->empty() || mean->get_int("keepdims") == 0) return std::nullopt;
  std::sort(axes->begin(), axes->end());
  if (*axes != iota(axes->front(), value.rank())) return std::nullopt;
  return Mean{mean->input(0), axes->front()};
}

/// x / sqrt(mean(x^2) + epsilon), over the axes from `axis` on.
struct Normalized {
  Value x;
  int64_t axis = 0;
  double epsilon = 0;

  /// The operators need a scale even where the model has none.
  Value unit_scale() const { return ones(subshape(x.shape(), axis), x.dtype()); }
};

/// Only float32 is recognised: the operators compute in it, whatever their operands are.
std::optional<Normalized> as_normalized(const Node& division) {
  const Value x = division.input(0);
  const Node* root = producer(division.input(1), Op::kSqrt);
  const std::optional<Shifted> sum = root && x.dtype() == DType::kFloat32 ? as_shifted(root->input(0)) : std::nullopt;
  const std::optional<Mean> mean = sum ? as_trailing_mean(sum->tensor) : std::nullopt;
  if (!mean || !(sum->number > 0) || !is_product_of(mean->of, 1, {x, x})) return std::nullopt;
  const Shape normalized = subshape(x.shape(), mean->first_axis);
  if (!is_static(normalized) || product(normalized) == 0) return std::nullopt;
  return Normalized{x, mean->first_axis, sum->number};
}

Value fuse_layer_norm(Node& node) {
  const std::optional<Normalized> norm = as_normalized(node);
  const Node* centring = norm ? producer(norm->x, Op::kSub) : nullptr;
  const std::optional<Mean> mean = centring ? as_trailing_mean(centring->input(1)) : std::nullopt;
  if (!mean || mean->of != centring->input(0) || mean->first_axis != norm->axis) return {};
  return op::LayerNormalization(mean->of, norm->unit_scale(), {}, {.axis = norm->axis, .epsilon = norm->epsilon});
}

Value fuse_rms_norm(Node& node) {
  const std::optional<Normalized> norm = as_normalized(node);
  if (!norm) return {};
  return op::RMSNormalization(norm->x, norm->unit_scale(), {.axis = norm->axis, .epsilon = norm->epsilon});
}

/// The constant in the shape of a norm's own scale, if it only varies along the normalised axes.
Value as_parameter(const Node& norm, Value operand) {
  const Shape& shape = norm.input(1).shape();
  const bool fits = foldable(operand) && operand.rank() <= norm.output().rank() &&
                    operand.rank() >= std::ssize(shape) &&
                    operand.shape() == join(Shape(operand.rank() - shape.size(), 1), shape);
  return fits ? reshape(operand, shape) : Value();
}

bool is_sole_norm(Value value) {
  return value.dtype() == DType::kFloat32 &&
         (sole_producer(value, Op::kLayerNormalization) || sole_producer(value, Op::kRMSNormalization));
}

Value absorb_scale(Node& node) {
  for (const auto [y, operand] : both_orders(node)) {
    if (!is_sole_norm(y) || y.node().input(2) || !is_all(y.node().input(1), 1)) continue;
    if (const Value scale = as_parameter(y.node(), operand)) return reapply_to(y.node(), 1, scale);
  }
  return {};
}

Value absorb_shift(Node& node) {
  for (const auto [y, operand] : both_orders(node)) {
    const Node& norm = y.node();
    if (!is_sole_norm(y) || norm.op != Op::kLayerNormalization || norm.input(2)) continue;
    if (const Value shift = as_parameter(norm, operand)) return reapply(norm, {norm.input(0), norm.input(1), shift});
  }
  return {};
}

}  // namespace

void add_normalizations(Patterns& patterns, const Capabilities& target) {
  if (!target.defines(Op::kLayerNormalization)) return;
  patterns.add(Op::kDiv, fuse_layer_norm);
  if (target.defines(Op::kRMSNormalization)) patterns.add(Op::kDiv, fuse_rms_norm);
  patterns.add(Op::kMul, absorb_scale);
  patterns.add(Op::kAdd, absorb_shift);
}

}  // namespace pt2onnx::optimize
