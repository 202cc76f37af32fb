#include "quantize/integer_steps.h"

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/walk.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::quantize {
namespace {

constexpr DType kReal = DType::kFloat32;

Value times_channels(Value x, const Constant* factors, int64_t axis, bool is_inverted = false) {
  if (factors == nullptr) return x;
  Ints sizes(x.rank() - axis, 1);
  sizes.front() = factors->numel();
  const auto factor = [is_inverted](double f) { return is_inverted ? 1 / f : f; };
  return x * constant(evaluated(reshaped(elementwise<double>(x.dtype(), factors->sizes(), factor, *factors), sizes)));
}

/// The same operator on these inputs. The Identity keeps the builder from answering with the node being replaced.
Value anew(const Node& node, Values inputs) {
  inputs.front() = Builder::current().emit(Op::kIdentity, {inputs.front()}).front();
  return Builder::current().emit_like(node, std::move(inputs)).front();
}

/// The step's node at this place, on y for the result of the node before it.
Value continued(const Placement::Step& step, size_t place, Value y) {
  Values inputs = step.nodes[place]->inputs;
  const Value before = resolve(step.nodes[place - 1]->output());
  for (Value& input : inputs) {
    if (input) input = resolve(input) == before ? y : cast(input, y.dtype());
  }
  return Builder::current().emit_like(*step.nodes[place], std::move(inputs)).front();
}

Value row_scales(Value x, const Choices::Range& range) {
  return maximum(reduce_max(range.is_two_sided ? op::Abs(x) : x, {-1}, true), range.row_floor);
}

/// In units of the input's scale times each row's, as integer kernels add it.
Value integer_bias(const Constant& bias, double input_scale, const Constant& row_scales, const std::string& name) {
  const Ints& sizes = bias.sizes();
  const Constant units = elementwise<float>(
      kReal, sizes, [scale = static_cast<float>(input_scale)](float row) { return scale * row; }, row_scales);
  const Constant integers = elementwise<double>(
      DType::kFloat64, sizes, [](double number, double unit) { return std::nearbyint(number / unit); }, bias, units);
  if (!all_elements<double>(integers, [](double count) { return std::abs(count) <= INT32_MAX; })) return {};
  Builder& builder = Builder::current();
  return op::DequantizeLinear(builder.add_weight(name + "_bias_quantized", converted(integers, DType::kInt32)),
                              builder.add_weight(name + "_bias_scales", units), {}, {.axis = 0});
}

}  // namespace

const Constant* IntegerSteps::factors(int group) const {
  return group != kNoIndex && choices_->factors[group] ? &*choices_->factors[group] : nullptr;
}

const Constant* IntegerSteps::carried(int group) const {
  return extent_ == Extent::kWholeModel && placement_.is_free(group) ? factors(group) : nullptr;
}

Value IntegerSteps::with_factors(int activation) const {
  const Placement::Activation& tensor = placement_.activations[activation];
  const Value x = resolve(tensor.value);
  return times_channels(placement_.scheme.rounds_activations() ? cast(x, kReal) : x, lacking(tensor.group),
                        tensor.axis);
}

IntegerSteps::Rounded IntegerSteps::round(Value x, int activation) const {
  const Choices::Range& range = choices_->ranges[activation];
  const Value scale = Scalar(range.scale).as(kReal);
  const Value zero_point = Scalar(range.zero_point).as(placement_.scheme.activation_dtype());
  return {op::QuantizeLinear(x, scale, zero_point), scale, zero_point};
}

IntegerSteps::Rounded IntegerSteps::rounded(int activation) {
  const auto known = results_.find(activation);
  return known != results_.end() ? known->second : round(with_factors(activation), activation);
}

Value IntegerSteps::dequantized(int activation) {
  const Rounded x = rounded(activation);
  return op::DequantizeLinear(x.integers, x.scale, x.zero_point);
}

StoredMatrix& IntegerSteps::matrix_of(const Placement::Step& step) {
  const WeightedLayer& layer = placement_.layers[step.layer];
  if (const auto known = matrices_.find(layer.key()); known != matrices_.end()) return known->second;
  const WeightGrid grid = placement_.scheme.grid_of(layer);
  const Choices::Layer* chosen = choices_ != nullptr ? &choices_->layers[step.layer] : nullptr;
  QuantizedMatrix matrix = chosen != nullptr && chosen->integers && chosen->scales
                               ? given_matrix(grid, *chosen->integers, *chosen->scales)
                               : round_to_nearest(layer.rows, grid, layer.name());
  return matrices_.emplace(layer.key(), placement_.scheme.store(layer, std::move(matrix))).first->second;
}

Value IntegerSteps::bias_of(const Placement::Step& step) const {
  const WeightedLayer& layer = placement_.layers[step.layer];
  if (choices_ == nullptr || !choices_->layers[step.layer].bias) return resolve(layer.bias);
  const bool is_named = layer.bias && !layer.bias.data().name.empty();
  return Builder::current().add_weight(is_named ? layer.bias.data().name : layer.name() + "_bias",
                                       *choices_->layers[step.layer].bias);
}

Value IntegerSteps::convolve(const Placement::Step& step) {
  const WeightedLayer& layer = placement_.layers[step.layer];
  StoredMatrix& matrix = matrix_of(step);
  const bool is_rounded = placement_.scheme.rounds_activations();
  const Value x = is_rounded ? dequantized(step.inputs.front()) : layer.input();
  const Value weight = cast(matrix.dequantized(to_ints(layer.node->input(1).shape())), x.dtype());
  Value bias = bias_of(step);
  if (bias && bias.constant() != nullptr && step.result != kNoIndex) {
    const double scale = choices_->ranges[step.inputs.front()].scale;
    const Value integers = integer_bias(*bias.constant(), scale, *matrix.scales().constant(), layer.name());
    bias = integers ? integers : bias;
  }
  return Builder::current().emit_like(*layer.node, {x, weight, bias ? cast(bias, x.dtype()) : bias}).front();
}

Value IntegerSteps::multiply(const Placement::Step& step) {
  const WeightedLayer& layer = placement_.layers[step.layer];
  const Scheme& scheme = placement_.scheme;
  StoredMatrix& matrix = matrix_of(step);
  const auto in_integers = [&](const Rounded& x) {
    const Value sums = op::MatMulInteger(layer.upright(x.integers), matrix.integers(), x.zero_point);
    return cast(sums, kReal) * (x.scale * matrix.scales());
  };
  if (step.inputs.empty()) {
    if (!scheme.rounds_activations() || !scheme.can_round_dynamically()) {
      return matrix.multiply(layer.upright(layer.input()));
    }
    const auto [integers, scale, zero_point] = op::DynamicQuantizeLinear(cast(layer.input(), kReal));
    return in_integers({integers, scale, zero_point});
  }
  const int input = step.inputs.front();
  if (!scheme.rounds_activations()) return matrix.multiply(layer.upright(with_factors(input)));
  if (!scheme.spells_integer_products()) return matrix.multiply(layer.upright(dequantized(input)));
  const Choices::Range& range = choices_->ranges[input];
  const Value rows = range.row_floor > 0 ? row_scales(with_factors(input), range) : Value();
  Rounded x = rows ? round(with_factors(input) / rows, input) : rounded(input);
  // A runtime that has folded the two scales into one no longer sees that it has a kernel for all of this.
  x.scale = op::DequantizeLinear(Scalar(1).as(DType::kUInt8), x.scale, Scalar(0).as(DType::kUInt8));
  return rows ? in_integers(x) * rows : in_integers(x);
}

/// The step without its Relu or Clip.
Value IntegerSteps::build_first(const Placement::Step& step) {
  if (step.layer == kNoIndex) {
    Values inputs;
    for (const int input : step.inputs) inputs.push_back(dequantized(input));
    return anew(*step.nodes.front(), inputs);
  }
  const WeightedLayer& layer = placement_.layers[step.layer];
  if (layer.kind == WeightedLayer::Kind::kLookup) return matrix_of(step).look_up(layer.input());
  if (layer.kind == WeightedLayer::Kind::kConvolution) return convolve(step);
  const Value product = multiply(step), bias = bias_of(step);
  const Value y = bias ? product + cast(bias, product.dtype()) : product;
  const Choices::Layer* chosen = choices_ != nullptr ? &choices_->layers[step.layer] : nullptr;
  if (chosen == nullptr || !chosen->float_weights) return y;
  const Value outliers = op::Gather(with_factors(step.inputs.front()), ints(chosen->float_columns), {.axis = -1});
  return y + op::MatMul(outliers, Builder::current().add_weight(layer.name() + "_outliers", *chosen->float_weights));
}

Value IntegerSteps::build(const Placement::Step& step) {
  const WeightedLayer* layer = step.layer != kNoIndex ? &placement_.layers[step.layer] : nullptr;
  const bool is_whole = extent_ == Extent::kWholeModel;
  if (is_whole && layer != nullptr && choices_ != nullptr && choices_->layers[step.layer].stays_float) {
    return build_in_floats(step);
  }
  Value y = build_first(step);
  const Node& end = *step.nodes.back();
  if (end.op == Op::kRelu || end.op == Op::kClip) y = continued(step, step.nodes.size() - 1, y);
  if (step.result != kNoIndex) {
    const Rounded result = round(y, step.result);
    if (is_whole) results_.emplace(step.result, result);
    y = op::DequantizeLinear(result.integers, result.scale, result.zero_point);
  }
  if (layer != nullptr) y = times_channels(y, lacking(step.result_group), layer->result_axis(), true);
  return cast(y, end.output().dtype());
}

Value IntegerSteps::build_in_floats(const Placement::Step& step) {
  const WeightedLayer& layer = placement_.layers[step.layer];
  Values inputs = layer.node->inputs;
  if (!step.inputs.empty()) {
    const Placement::Activation& input = placement_.activations[step.inputs.front()];
    inputs.front() = times_channels(layer.input(), carried(input.group), input.axis, true);
  }
  Value y = anew(*layer.node, inputs);
  for (size_t place = 1; place < step.nodes.size(); ++place) y = continued(step, place, y);
  return times_channels(y, carried(step.result_group), layer.result_axis());
}

Value IntegerSteps::adapt(const Node& node) {
  Values inputs = node.inputs;
  if (const auto skip = placement_.skip_connections.find(&node); skip != placement_.skip_connections.end()) {
    const auto [place, activation] = skip->second;
    inputs[place] = cast(dequantized(activation), inputs[place].dtype());
  } else if (const Constant* gains = carried(placement_.groups.group_begun_by(node))) {
    for (Value& input : inputs) {
      if (input.constant() != nullptr) input = cast(times_channels(cast(input, kReal), gains, 0), input.dtype());
    }
  } else {
    return {};
  }
  return Builder::current().emit_like(node, std::move(inputs)).front();
}

}  // namespace pt2onnx::quantize
