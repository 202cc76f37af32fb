// From opset 22 on, ONNX Runtime has no kernels for the random operators. Dropout still has one.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

constexpr DType kReal = DType::kFloat32;
constexpr int kMantissaBits = 24;
constexpr int kDropoutTrainsSince = 12;

/// Uniform on [0, 1): each binary digit is one element of a Dropout's mask.
Value toss_coins(const Shape& shape) {
  const Shape tosses = join(shape, {kMantissaBits});
  const Values inputs{ones(tosses, kReal), Scalar(0.5).as(kReal), Scalar(true).as(DType::kBool)};
  const std::vector<ValueType> types{{.dtype = kReal, .shape = tosses}, {.dtype = DType::kBool, .shape = tosses}};
  const Value mask = Builder::current().emit_custom("", "Dropout", inputs, {}, types)[1];
  std::vector<double> digits;
  for (int place = 1; place <= kMantissaBits; ++place) digits.push_back(std::exp2(-place));
  return reduce_sum(cast(mask, kReal) * constant(kReal, {kMantissaBits}, digits), {-1});
}

Value random_by_dropout(const Node& node, const Capabilities& target) {
  if (target.opset() < kDropoutTrainsSince) return {};
  const Shape& shape = node.output().shape();
  const Value uniform = toss_coins(shape);
  if (node.op == Op::kRandomUniform || node.op == Op::kRandomUniformLike) {
    const double low = node.get_float("low");
    return as_result_of(node, uniform * (node.get_float("high") - low) + low);
  }
  const Value angle = toss_coins(shape) * (2 * std::numbers::pi);
  const Value normal = op::Sqrt(op::Log(1 - uniform) * -2) * op::Cos(angle);  // Box and Muller's transform.
  return as_result_of(node, normal * node.get_float("scale") + node.get_float("mean"));
}

Value random_of_known_dtype(const Node& node, const Capabilities& target) {
  const Value like = node.input(0);
  if (target.gives(node.op, node.output().dtype()) && (!like || node.find("dtype") != nullptr)) return {};
  // Without the attribute, the result's dtype would follow any cast of the input.
  const DType dtype = target.gives(node.op, node.output().dtype()) ? node.output().dtype() : kReal;
  Node draw{.op = node.op, .inputs = node.inputs, .attributes = node.attributes};
  draw.set("dtype", dtype);
  return as_result_of(node, Builder::current().emit(std::move(draw)).front());
}

}  // namespace

void register_random_rules(Rulebook& rules) {
  for (const Op random : {Op::kRandomNormal, Op::kRandomNormalLike, Op::kRandomUniform, Op::kRandomUniformLike}) {
    rules.decompose({random}, [](const Node& node, const Capabilities& target) {
      const std::vector<OperatorForm>& lacks = target.profile().lacks;
      const auto is_dropout = [](const OperatorForm& form) { return form.op_type() == "Dropout"; };
      const auto& listed = target.profile().operators;
      const bool has_dropout =
          std::none_of(lacks.begin(), lacks.end(), is_dropout) && (!listed || listed->contains("Dropout"));
      return has_dropout ? Rule(random_by_dropout)(node, target) : Replacement();
    });
    rules.always({random}, random_of_known_dtype);
  }
}

}  // namespace pt2onnx::legalize
