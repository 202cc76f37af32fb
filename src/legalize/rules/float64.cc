// What keeps float64 at its full precision, where an operator or a runtime would settle for float32's.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/approximate.h"
#include "graph/series.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

bool is_float64(const Node& node) { return node.output().dtype() == DType::kFloat64; }

/// ONNX stores the numbers in attributes as float32.
bool has_rounded_attribute(const Node& node) {
  const auto is_rounded = [](const Attribute& attribute) {
    return std::any_of(attribute.floats.begin(), attribute.floats.end(),
                       [](double number) { return std::abs(number - static_cast<float>(number)) > 0; });
  };
  return is_float64(node) && std::any_of(node.attributes.begin(), node.attributes.end(), is_rounded);
}

Value before_moves(Value x) {
  while (has_trait(x.node().op, Trait::kReshaping) || x.node().op == Op::kCast || x.node().op == Op::kIdentity)
    x = x.node().input(0);
  return x;
}

bool scales_by_a_number(const Node& node) {
  return (node.op == Op::kMul || node.op == Op::kDiv) && (node.input(0).known_number() || node.input(1).known_number());
}

/// A fused product holds its scale as a float32, and may have no float64 kernel at all.
Value keep_product_apart(const Node& node) {
  if (!is_float64(node) || (node.op != Op::kMatMul && !scales_by_a_number(node))) return {};
  Values inputs = node.inputs;
  for (Value& input : inputs) {
    const Node& source = before_moves(input).node();
    const bool would_fuse =
        node.op == Op::kMatMul ? source.op == Op::kTranspose || scales_by_a_number(source) : source.op == Op::kMatMul;
    if (would_fuse) input = fenced(input);
  }
  return inputs == node.inputs ? Value() : redo(node, inputs);
}

/// A power is part of what is recognised as a norm, whose epsilon is a float32.
Value square_by_multiplying(const Node& node) {
  const Value x = node.input(0), exponent = node.input(1);
  return is_float64(node) && exponent.known_number() == 2 && exponent.rank() <= x.rank() ? x * x : Value();
}

/// An inverse transform would scale by a float32. It is the forward one, with real and imaginary parts swapped.
Value inverse_dft_as_forward(const Node& node) {
  if (!is_float64(node) || node.get_int("inverse") == 0) return {};
  const Value x = pad_axis(node.input(0), -1, 0, 2 - node.input(0).size(-1));
  const Value y = op::DFT(flip(x, {-1}), node.input(1), node.input(2));
  return flip(y, {-1}) / y.size(constant_ints(node, 2).front());
}

constexpr double kErfIsOneFrom = 6;

}  // namespace

Value float64_erf(Value x) {
  const Value near = x * approximate(x * x * (2 / (kErfIsOneFrom * kErfIsOneFrom)) - 1, series::kErfOverX);
  return where(op::Abs(x) > kErfIsOneFrom, op::Sign(x), minimum(maximum(near, -1), 1));
}

void register_float64_rules(Rulebook& rules) {
  for (const Op op : {Op::kAttention, Op::kBatchNormalization, Op::kElu, Op::kGemm, Op::kHardSigmoid,
                      Op::kInstanceNormalization, Op::kLeakyRelu, Op::kMaxRoiPool, Op::kRoiAlign, Op::kSelu}) {
    rules.decompose_when(op, has_rounded_attribute);
  }
  // By definition, these hold their statistics or their constants in float32.
  for (const Op op :
       {Op::kGelu, Op::kGroupNormalization, Op::kHardSwish, Op::kLayerNormalization, Op::kRMSNormalization}) {
    rules.decompose_when(op, is_float64);
  }
  rules.decompose_for_quirk(Quirk::kFloat32Fusions, Op::kSigmoid, is_float64);
  // Merging a Relu into a Clip fails on all but the usual floats.
  rules.decompose_for_quirk(Quirk::kFloat32Fusions, Op::kRelu,
                            [](const Node& node) { return is_float64(node) || is_integer(node.output().dtype()); });
  rules.for_quirk(Quirk::kFloat32Fusions, {Op::kMatMul, Op::kMul, Op::kDiv}, keep_product_apart);
  rules.for_quirk(Quirk::kFloat32InverseDft, {Op::kDFT}, inverse_dft_as_forward);
  rules.for_quirk(Quirk::kFloat32Fusions, {Op::kPow}, square_by_multiplying);
}

}  // namespace pt2onnx::legalize
