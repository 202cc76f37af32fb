// Activations that were written out. Only float32 is recognised: float64 would notice the digits of the constants.

#include <numbers>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "optimize/formulas.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

constexpr double kCubicWeight = 0.044715;
constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

/// The argument of the `function` to whose result `value` adds 1.
Value argument_of_one_plus(Value value, Op function) {
  const std::optional<Shifted> sum = as_shifted(value);
  const Node* inner = sum && sum->number == 1 ? producer(sum->tensor, function) : nullptr;
  return inner ? inner->input(0) : Value();
}

/// sqrt(2 / pi) (x + 0.044715 x^3), or the same with x factored out.
bool is_gelu_cubic(Value value, Value x) {
  const Product product = as_product(value);
  if (!is_close(product.coefficient, kRootOfTwoOverPi)) return false;
  if (product.factors.size() == 2) {
    const std::optional<Shifted> sum = as_shifted(product.factors[product.factors[0] == x ? 1 : 0]);
    return (product.factors[0] == x || product.factors[1] == x) && sum && sum->number == 1 &&
           is_product_of(sum->tensor, kCubicWeight, {x, x});
  }
  const Node* sum = product.factors.size() == 1 ? producer(product.factors[0], Op::kAdd) : nullptr;
  if (!sum) return false;
  const Value cubic = sum->input(sum->input(0) == x ? 1 : 0);
  return (sum->input(0) == x || sum->input(1) == x) && is_product_of(cubic, kCubicWeight, {x, x, x});
}

Value as_gelu(double coefficient, Value x, Value gate) {
  if (coefficient != 0.5) return {};
  if (const Value argument = argument_of_one_plus(gate, Op::kErf)) {
    return is_product_of(argument, 1 / std::numbers::sqrt2, {x}) ? op::Gelu(x) : Value();
  }
  const Value argument = argument_of_one_plus(gate, Op::kTanh);
  return argument && is_gelu_cubic(argument, x) ? op::Gelu(x, {.approximate = "tanh"}) : Value();
}

/// x relu6(x + 3) / 6.
Value as_hard_swish(double coefficient, Value x, Value gate) {
  if (const Node* ramp = producer(gate, Op::kHardSigmoid)) {
    const bool fits = coefficient == 1 && is_close(ramp->get_float("alpha"), 1.0 / 6) && ramp->get_float("beta") == 0.5;
    return fits && ramp->input(0) == x ? op::HardSwish(x) : Value();
  }
  const Node* clip = producer(gate, Op::kClip);
  if (!clip || !is_all(clip->input(1), 0) || !is_all(clip->input(2), 6) || !is_close(coefficient, 1.0 / 6)) return {};
  const std::optional<Shifted> sum = as_shifted(clip->input(0));
  return sum && sum->tensor == x && sum->number == 3 ? op::HardSwish(x) : Value();
}

Value as_mish(double coefficient, Value x, Value gate) {
  const Node* tanh = producer(gate, Op::kTanh);
  const Node* softplus = tanh ? producer(tanh->input(0), Op::kSoftplus) : nullptr;
  return coefficient == 1 && softplus && softplus->input(0) == x ? op::Mish(x) : Value();
}

/// Each of these activations is a number times x times a gate that is computed from x.
template <Value (*kRecognise)(double, Value, Value)>
Value fuse_gated(Node& node) {
  if (node.output().dtype() != DType::kFloat32) return {};
  const Product product = as_product(node.output());
  if (product.factors.size() != 2) return {};
  const Value fused = kRecognise(product.coefficient, product.factors[0], product.factors[1]);
  return fused ? fused : kRecognise(product.coefficient, product.factors[1], product.factors[0]);
}

}  // namespace

void add_activations(Patterns& patterns, const Capabilities& target) {
  if (target.defines(Op::kHardSwish)) patterns.add({Op::kMul, Op::kDiv}, fuse_gated<as_hard_swish>);
  if (target.defines(Op::kMish)) patterns.add(Op::kMul, fuse_gated<as_mish>);
  if (target.defines(Op::kGelu)) patterns.add({Op::kMul, Op::kDiv}, fuse_gated<as_gelu>);
}

}  // namespace pt2onnx::optimize
