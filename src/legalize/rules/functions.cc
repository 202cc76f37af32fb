// Activations and transcendental functions.

#include <array>
#include <numbers>

#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// A rule from a function of a float in its dtype of computation, and of the node if it needs attributes.
template <typename Function>
Rule formula(Function function) {
  return [function](const Node& node) {
    if (!is_floating(node.input(0).dtype())) return Value();
    if constexpr (std::is_invocable_v<Function, Value>) {
      return as_result_of(node, function(widened(node.input(0))));
    } else {
      return as_result_of(node, function(widened(node.input(0)), node));
    }
  };
}

Value clamped(Value x, double low, double high) {
  return op::Clip(x, Scalar(low).as(x.dtype()), Scalar(high).as(x.dtype()));
}

/// log(1 + x) for x >= 0. The second term gives back what the sum rounded away, while x is small.
Value log_one_plus(Value x) {
  const Value small = clamped(x, 0, 1), sum = small + 1;
  return op::Log(x + 1) + (small - (sum - 1)) / sum;
}

Value gelu(Value x, const Node& node) {
  // The order of the operations is the one that runtimes recognise and fuse.
  if (node.get_string("approximate") == "none") return x * (op::Erf(x / std::numbers::sqrt2) + 1) * 0.5;
  const double root_of_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * (op::Tanh((x + x * x * x * 0.044715) * root_of_two_over_pi) + 1) * 0.5;
}

/// A minimax fit of erf(x) = tanh(x P(x^2)) on [0, 4], with a relative error of 1e-7: float32's own.
Value error_function(const Node& node) {
  constexpr std::array kCoefficients{1.41899767e-07, -5.66912535e-06, 8.76404024e-05, -0.000619790802,
                                     -0.00019182575, 0.102769054,     1.12837927};
  if (node.input(0).dtype() == DType::kFloat64) return float64_erf(node.input(0));
  const Value x = clamped(cast(node.input(0), DType::kFloat32), -4, 4);
  const Value square = x * x;
  Value sum = Scalar(kCoefficients.front()).as(x.dtype());
  for (size_t i = 1; i < kCoefficients.size(); ++i) sum = sum * square + kCoefficients[i];
  return as_result_of(node, op::Tanh(x * sum));
}

Value hyperbolic_cosine(Value x) {
  const Value root = op::Exp(op::Abs(x) * 0.5);  // Its square may overflow where half of that does not.
  return root * 0.5 * root + 0.5 / (root * root);
}

Value hyperbolic_sine(Value x) { return op::Tanh(x) * hyperbolic_cosine(x); }

/// From here on the area functions grow as the logarithm, and a square could overflow.
constexpr double kHuge = 0x1p40;

Value area_sine(Value x) {
  const Value magnitude = op::Abs(x), a = clamped(magnitude, 0, kHuge);
  const Value moderate = log_one_plus(a + a * a / (op::Sqrt(a * a + 1) + 1));
  return op::Sign(x) * (moderate + op::Log(maximum(magnitude / kHuge, 1)));
}

Value area_cosine(Value x) {
  const Value a = minimum(x, kHuge);
  return area_sine(op::Sqrt(a - 1) * op::Sqrt(a + 1)) + op::Log(maximum(x / kHuge, 1));
}

Value area_tangent(Value x) {
  const Value a = op::Abs(x);
  return op::Sign(x) * (log_one_plus(op::Abs(a * 2 / (1 - a))) * 0.5 + op::Sqrt(1 - a) * 0);  // NaN beyond 1.
}

/// Near a zero the difference cancels, and the quotient does not.
Value cosine(Value x) {
  const Value half = op::Sin(x * 0.5), quotient = op::Sin(x * 2) / (op::Sin(x) * 2);
  return where(op::Abs(quotient) < 0.5, quotient, 1 - half * half * 2);
}

/// The angle in float32, less the tangent of its error, which leaves the cube of that.
Value arc_tangent(const Node& node) {
  if (node.input(0).dtype() != DType::kFloat64) return {};
  const Value x = clamped(node.input(0), -0x1p100, 0x1p100);
  const Value rough = cast(op::Atan(cast(x, DType::kFloat32)), x.dtype());
  const Value sin = op::Sin(rough), cos = op::Cos(rough);
  return rough - (sin - x * cos) / (cos + x * sin);
}

Value arc_sine(Value x) { return op::Atan(x / op::Sqrt((1 - x) * (1 + x))); }

Value arc_cosine(Value x) { return op::Atan(op::Sqrt((1 - x) / (1 + x))) * 2; }

Value exp_minus_one(Value x) {
  return x.dtype() == DType::kFloat64 ? op::Tanh(x * 0.5) * (op::Exp(x) + 1) : op::Exp(x) - 1;
}

Value softplus(Value x) { return op::Relu(x) + log_one_plus(op::Exp(-op::Abs(x))); }

Value elu(Value x, const Node& node) { return op::Relu(x) + exp_minus_one(minimum(x, 0)) * node.get_float("alpha"); }

Value selu(Value x, const Node& node) { return elu(x, node) * node.get_float("gamma"); }

Value hard_sigmoid(Value x, const Node& node) {
  return clamped(x * node.get_float("alpha") + node.get_float("beta"), 0, 1);
}

Value hard_swish(const Node& node) {
  const Value x = node.input(0);
  if (x.dtype() == DType::kFloat64) return x * clamped(x + 3, 0, 6) / 6;
  return x * op::HardSigmoid(x, {.alpha = 1.0 / 6, .beta = 0.5});
}

Value leaky(Value x, const Term& slope) { return op::Relu(x) + minimum(x, 0) * slope; }

Value softmax(Value x, const Node& node) {
  const Ints axis{node.get_int("axis")};
  const Value shifted = x - reduce_max(x, axis, true), powers = op::Exp(shifted);
  const Value total = reduce_sum(powers, axis, true);
  return node.op == Op::kSoftmax ? powers / total : shifted - op::Log(total);
}

/// Before opset 13, Softmax normalises over every axis from `axis` on. Both meanings agree on the last.
Value softmax_before_13(const Node& node) {
  const Value x = node.input(0);
  const int64_t axis = node.get_int("axis");
  if (product(subshape(x.shape(), axis + 1)) == 1) return {};
  const Value swapped = swap_axes(x, axis, -1);
  return swap_axes(node.op == Op::kSoftmax ? op::Softmax(swapped) : op::LogSoftmax(swapped), axis, -1);
}

}  // namespace

void register_function_rules(Rulebook& rules) {
  rules.decompose({Op::kErf}, error_function);
  rules.decompose({Op::kCosh}, formula(hyperbolic_cosine));
  rules.decompose({Op::kSinh}, formula(hyperbolic_sine));
  rules.decompose({Op::kAsinh}, formula(area_sine));
  rules.decompose({Op::kAcosh}, formula(area_cosine));
  rules.decompose({Op::kAtanh}, formula(area_tangent));
  rules.decompose({Op::kCos}, formula(cosine));
  rules.decompose({Op::kAtan}, arc_tangent);
  rules.decompose({Op::kAsin}, formula(arc_sine));
  rules.decompose({Op::kAcos}, formula(arc_cosine));
  rules.decompose({Op::kTan}, formula([](Value x) { return op::Sin(x) / op::Cos(x); }));

  rules.decompose({Op::kGelu}, formula(gelu));
  rules.decompose({Op::kSoftplus}, formula(softplus));
  rules.decompose({Op::kMish}, formula([](Value x) { return x * op::Tanh(op::Softplus(x)); }));
  rules.decompose({Op::kSigmoid}, formula([](Value x) { return 1 / (op::Exp(-x) + 1); }));
  rules.decompose({Op::kElu}, formula(elu));
  rules.decompose({Op::kSelu}, formula(selu));
  rules.decompose({Op::kHardSigmoid}, formula(hard_sigmoid));
  rules.decompose({Op::kHardSwish}, hard_swish);
  rules.decompose({Op::kRelu}, [](const Node& node) { return maximum(node.input(0), 0); });
  rules.decompose({Op::kLeakyRelu}, [](const Node& node) { return leaky(node.input(0), node.get_float("alpha")); });
  rules.decompose({Op::kPRelu}, [](const Node& node) { return leaky(node.input(0), node.input(1)); });

  rules.decompose({Op::kSoftmax, Op::kLogSoftmax}, formula(softmax));
  rules.below(13, {Op::kSoftmax, Op::kLogSoftmax}, softmax_before_13);
}

}  // namespace pt2onnx::legalize
