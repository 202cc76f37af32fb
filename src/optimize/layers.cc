// A constant scale or shift of each channel, such as a batch norm, goes into the weights of the layer before it.

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::optimize {
namespace {

constexpr size_t kMostStepsBetween = 4;

/// A convolution or linear layer with weights of its own, and the rearrangements between it and a value.
struct Layer {
  const Node* node = nullptr;
  Value bias = {};          // A MatMul's is added by a separate node.
  int64_t weight_axis = 0;  // The one of the output channels.
  int64_t channel_axis = 0;
  std::vector<const Node*> steps = {};  // Last first.

  Value weight() const { return node->input(1); }
  Dim channels() const { return weight().size(weight_axis); }
};

/// The constant as one number for each channel or for all, if it broadcasts against `like` as such.
Value per_channel(Value operand, Value like, int64_t channel_axis) {
  if (!foldable(operand) || !broadcasts_into(operand.shape(), like.shape())) return {};
  const int64_t axis = channel_axis - (like.rank() - operand.rank());
  const bool fits = operand.numel() == 1 || (axis >= 0 && operand.size(axis) == operand.numel());
  return fits ? flatten(operand) : Value();
}

std::optional<Layer> plain_layer(Value y) {
  const Node& node = y.node();
  switch (node.op) {
    case Op::kConv:
      return Layer{&node, node.input(2), 0, 1};
    case Op::kConvTranspose:
      return node.get_int("group") == 1 ? std::optional(Layer{&node, node.input(2), 1, 1}) : std::nullopt;
    case Op::kMatMul:
      return node.input(1).rank() == 2 ? std::optional(Layer{&node, {}, 1, y.rank() - 1}) : std::nullopt;
    case Op::kGemm: {
      const Value bias = node.input(2) ? per_channel(node.input(2), y, 1) : Value();
      if (node.get_float("beta") != 1 || (node.input(2) && !bias)) return std::nullopt;
      return Layer{&node, bias, node.get_int("transB") != 0 ? 0 : 1, 1};
    }
    default:
      return std::nullopt;
  }
}

std::optional<Layer> layer_with_bias(Value y) {
  if (y.node().op != Op::kAdd) return plain_layer(y);
  for (const auto [product, addend] : both_orders(y.node())) {
    std::optional<Layer> layer = sole_producer(product, Op::kMatMul) ? plain_layer(product) : std::nullopt;
    if (layer) layer->bias = per_channel(addend, product, layer->channel_axis);
    if (layer && layer->bias) return layer;
  }
  return std::nullopt;
}

/// The layer that only serves to compute `y`. Narrow floats are left alone: their weights would lose too much.
std::optional<Layer> layer_behind(Value y) {
  if (y.dtype() != DType::kFloat32 && y.dtype() != DType::kFloat64) return std::nullopt;
  std::vector<const Node*> steps;
  for (; has_one_use(y) && is_rearranging(y.node().op) && steps.size() < kMostStepsBetween; y = y.node().input(0)) {
    steps.push_back(&y.node());
  }
  std::optional<Layer> layer = has_one_use(y) ? layer_with_bias(y) : std::nullopt;
  if (!layer || !foldable(layer->weight()) || (layer->bias && !foldable(layer->bias))) return std::nullopt;
  layer->steps = std::move(steps);
  return layer;
}

/// Where the channels lie after the steps, if they still are one axis.
std::optional<int64_t> final_channel_axis(const Layer& layer) {
  int64_t axis = layer.channel_axis;
  for (auto step = layer.steps.rbegin(); step != layer.steps.rend(); ++step) {
    const Value before = (*step)->input(0);
    const Value after = (*step)->output();
    if ((*step)->op == Op::kTranspose) {
      axis = inverse_permutation((*step)->get_ints("perm"))[axis];
      continue;
    }
    const Shape rest = subshape(before.shape(), axis);
    axis = after.rank() - std::ssize(rest);
    if (axis < 0 || subshape(after.shape(), axis) != rest) return std::nullopt;
  }
  return axis;
}

Value for_channels_of(const Layer& layer, Value operand, Value y) {
  if (operand.numel() == 1) return per_channel(operand, y, 0);
  const std::optional<int64_t> axis = final_channel_axis(layer);
  return axis ? per_channel(operand, y, *axis) : Value();
}

/// Huge numbers are there to round, to mask or to overflow, which they would not do inside a weight.
bool is_moderate(Value numbers) {
  constexpr double kLimit = 1e5;
  return numbers.constant() && all_elements<double>(*numbers.constant(), [](double x) { return std::abs(x) < kLimit; });
}

/// The layer with its result multiplied by `scale`, and `shift` added. Either may be absent.
Value rebuilt(const Layer& layer, Value scale, Value shift) {
  if ((scale && (!is_moderate(scale) || !has_one_use(layer.weight()))) || (shift && !is_moderate(shift))) return {};
  Value weight = layer.weight();
  Value bias = layer.bias;
  if (scale) weight = weight * reshape(scale, with_size(Shape(weight.rank(), 1), layer.weight_axis, scale.size(0)));
  if (scale && bias) bias = bias * scale;
  if (shift) bias = bias ? bias + shift : shift;
  if (bias) bias = expand(bias, {layer.channels()});
  if (!weight.constant() || (bias && !bias.constant())) return {};

  const bool takes_bias = layer.node->op != Op::kMatMul;
  Value y = reapply(*layer.node, {layer.node->input(0), weight, takes_bias ? bias : Value()});
  if (bias && !takes_bias) y = y + bias;
  for (auto step = layer.steps.rbegin(); step != layer.steps.rend(); ++step) y = reapply_to(**step, 0, y);
  return y;
}

Value fold_operand(Op op, Value y, Value operand) {
  const std::optional<Layer> layer = foldable(operand) ? layer_behind(y) : std::nullopt;
  const Value numbers = layer ? for_channels_of(*layer, operand, y) : Value();
  if (!numbers) return {};
  if (op == Op::kMul || op == Op::kDiv) return rebuilt(*layer, op == Op::kMul ? numbers : 1 / numbers, {});
  const bool is_the_bias = layer->node->op == Op::kMatMul && !layer->bias;
  return is_the_bias ? Value() : rebuilt(*layer, {}, op == Op::kAdd ? numbers : -numbers);
}

Value fold_arithmetic(Node& node) {
  if (const Value folded = fold_operand(node.op, node.input(0), node.input(1))) return folded;
  const bool commutes = node.op == Op::kAdd || node.op == Op::kMul;
  return commutes ? fold_operand(node.op, node.input(1), node.input(0)) : Value();
}

Value fold_batch_norm(Node& node) {
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), foldable)) return {};
  const std::optional<Layer> layer = layer_behind(node.input(0));
  if (!layer || final_channel_axis(*layer) != 1) return {};
  const auto parameter = [&](size_t index) { return cast(node.input(index), node.output().dtype()); };
  const Value scale = parameter(1) / op::Sqrt(parameter(4) + node.get_float("epsilon"));
  return rebuilt(*layer, scale, parameter(2) - parameter(3) * scale);
}

}  // namespace

void add_layer_folding(Patterns& patterns) {
  patterns.add(Op::kBatchNormalization, fold_batch_norm);
  patterns.add({Op::kMul, Op::kDiv, Op::kAdd, Op::kSub}, fold_arithmetic);
}

}  // namespace pt2onnx::optimize
