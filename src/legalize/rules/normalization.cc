#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// Pow, rather than a product, is what runtimes recognise when they fuse a normalisation again.
Value divide_by_root_mean_square(Value x, const Ints& axes, const Node& node) {
  const Value mean_square = reduce_mean(op::Pow(x, Scalar(2).as(x.dtype())), axes, true);
  return x / op::Sqrt(mean_square + node.get_float("epsilon"));
}

Value standardize(Value x, int64_t first_axis, const Node& node) {
  const Ints axes = iota(first_axis, x.rank());
  return divide_by_root_mean_square(x - reduce_mean(x, axes, true), axes, node);
}

Value per_channel(Value vector, Value x) { return along_axis(cast(vector, x.dtype()), 1, x.rank()); }

/// Applies the node's second and third inputs as a scale and a shift for each channel.
Value affine_result(const Node& node, Value y) {
  return as_result_of(node, y * per_channel(node.input(1), y) + per_channel(node.input(2), y));
}

Value layer_norm(const Node& node) {
  Value y = standardize(widened(node.input(0)), node.get_int("axis"), node);
  y = y * cast(node.input(1), y.dtype());
  return as_result_of(node, node.input(2) ? y + cast(node.input(2), y.dtype()) : y);
}

Value rms_norm(const Node& node) {
  const Value x = widened(node.input(0));
  const Value y = divide_by_root_mean_square(x, iota(node.get_int("axis"), x.rank()), node);
  return as_result_of(node, y) * node.input(1);
}

Value instance_norm(const Node& node) { return affine_result(node, standardize(widened(node.input(0)), 2, node)); }

Value group_norm(const Node& node) {
  const Value x = widened(node.input(0));
  const int64_t groups = node.get_int("num_groups");
  const Value grouped = reshape(x, {x.size(0), groups, floor_div(x.size(1), groups) * product(subshape(x.shape(), 2))});
  const Value y = op::InstanceNormalization(grouped, ones({groups}, x.dtype()), zeros({groups}, x.dtype()),
                                            {.epsilon = node.get_float("epsilon")});
  return affine_result(node, reshape_like(y, x));
}

Value batch_norm(const Node& node) {
  const Value x = widened(node.input(0));
  const Value deviation = op::Sqrt(per_channel(node.input(4), x) + node.get_float("epsilon"));
  return affine_result(node, (x - per_channel(node.input(3), x)) / deviation);
}

/// The runtime fuses an Add with the norm after it, but not a Sum.
Value layer_norm_apart_from_sum(const Node& node) {
  const Node* sum = producer(node.input(0), Op::kAdd);
  if (!sum || sum->output().data().uses != 1 || node.output().dtype() != DType::kFloat32) return {};
  if (sum->input(0).constant() || sum->input(1).constant()) return {};
  const LocationScope place(*sum->location);
  const Value apart = Builder::current().emit_custom("", "Sum", sum->inputs, {}, {sum->output().type()}).front();
  return redo(node, {apart, node.input(1), node.input(2)});
}

}  // namespace

void register_normalization_rules(Rulebook& rules) {
  rules.decompose({Op::kLayerNormalization}, layer_norm);
  rules.for_quirk(Quirk::kSlowSkipNorm, {Op::kLayerNormalization}, layer_norm_apart_from_sum);
  rules.decompose({Op::kRMSNormalization}, rms_norm);
  rules.decompose({Op::kInstanceNormalization}, instance_norm);
  rules.decompose({Op::kGroupNormalization}, group_norm);
  rules.decompose({Op::kBatchNormalization}, batch_norm);
}

}  // namespace pt2onnx::legalize
