// Every change that ONNX has made to an operator of ours must have been looked at.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "legalize/respell.h"
#include "legalize/rulebook.h"

namespace pt2onnx::legalize {
namespace {

using Step = std::pair<std::string, int>;

/// Steps that need no rule of their own, by opset.
using Reasons = std::map<int, std::string>;

/// The carriers follow these from the schemas.
const Reasons kOnlyMoreDTypes{
    {9, "Cast Flatten Gemm Greater Less MatMul PRelu"},
    {11, "Equal"},
    {12, "Clip MaxPool Pow ReduceMax ReduceMin"},
    {13,
     "Abs Add ArgMax ArgMin Cast Ceil Clip Concat DepthToSpace Div Equal Erf Exp Expand Flatten Floor Gather "
     "GatherElements GatherND Gemm Greater Identity IsNaN Less Log MatMul Max Min Mod Mul Neg NonZero Pad Pow "
     "Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd Relu Reshape ScatterElements ScatterND "
     "Shape Sigmoid Sign Slice Sqrt Sub Tanh Tile Transpose"},
    {14, "Add CumSum Div Mul Relu Sub"},
    {15, "BatchNormalization Pow"},
    {16, "GreaterOrEqual Identity If LeakyRelu LessOrEqual Loop PRelu Where"},
    {19, "Cast DequantizeLinear Equal Identity If Loop QuantizeLinear Reshape Shape"},
    {20, "ConstantOfShape IsInf IsNaN ReduceMax ReduceMin"},
    {21, "Cast ConstantOfShape Flatten Identity If Loop Pad Reshape Shape Squeeze Transpose Unsqueeze"},
    {22,
     "Acos Acosh Asin Asinh Atan Atanh Conv ConvTranspose Cos Cosh Elu GRU GlobalAveragePool GlobalMaxPool "
     "GridSample HardSigmoid HardSwish InstanceNormalization LSTM MaxRoiPool Mish RNN RandomNormal RandomNormalLike "
     "RandomUniform RandomUniformLike RoiAlign Round Selu Sin Sinh Softplus Tan"},
    {23, "Cast ConstantOfShape Flatten Identity If Loop Pad Reshape Shape Squeeze Transpose Unsqueeze"},
    {24,
     "ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear Reshape Shape SplitToSequence "
     "Squeeze TopK Transpose Unsqueeze"},
    {25,
     "Cast ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad QuantizeLinear Reshape Shape Squeeze "
     "Transpose Unsqueeze"},
    {27, "Range"},
    {28, "BitShift Cast Compress DequantizeLinear Einsum Mod OneHot QuantizeLinear Unique"},
    {29, "GatherND"},
};

/// The builder counts every axis from the front, and so does `respell`.
const Reasons kAxesMayBeNegative{
    {11,
     "ArgMax ArgMin Compress Concat Flatten LogSoftmax ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum Softmax Split Squeeze Unsqueeze"},
};

/// Attributes and inputs come or go that our nodes leave at their defaults.
const Reasons kUnusedOptions{
    {9, "BatchNormalization"},
    {14, "BatchNormalization GRU LSTM RNN"},
    {18, "Pad Split"},
    {21, "DequantizeLinear QuantizeLinear"},
    {23, "DequantizeLinear QuantizeLinear"},
    {24, "Cast"},
    {25, "Attention"},
    {29, "Gemm ScatterElements ScatterND"},
};

const Reasons kOnlyWording{
    {11, "AveragePool Conv ConvTranspose MaxPool NonMaxSuppression"},
    {28, "DepthToSpace"},
};

/// `remove_negative_indices`, and the rule that broadcasts Attention's mask in every opset.
const Reasons kHandledElsewhere{{11, "Gather"}, {24, "Attention"}};

std::set<Step> excused_steps() {
  std::set<Step> steps;
  for (const Reasons* reasons :
       {&kOnlyMoreDTypes, &kAxesMayBeNegative, &kUnusedOptions, &kOnlyWording, &kHandledElsewhere}) {
    for (const auto& [opset, names] : *reasons) {
      std::istringstream words(names);
      for (std::string name; words >> name;) steps.emplace(name, opset);
    }
  }
  return steps;
}

std::vector<Op> emitted_operators() {
  std::vector<Op> ops;
  for (int i = 0; i < static_cast<int>(Op::kInput); ++i) ops.push_back(static_cast<Op>(i));
  std::erase_if(ops, [](Op op) { return op == Op::kScatter || op == Op::kUpsample; });
  return ops;
}

const onnx_format::OnnxSchema* schema_at(Op op, int opset) {
  return onnx_format::find_onnx_schema(to_string(spelling(op, opset)), opset);
}

bool has_rule(Op op, int opset) {
  const auto& rules = Rulebook::get().restrictions(op);
  return changes_spelling(op, opset) ||
         std::any_of(rules.begin(), rules.end(), [&](const auto& rule) { return rule.below_opset == opset; });
}

TEST(VersionSteps, EachHasARuleOrAReasonToNeedNone) {
  std::set<Step> without_rule;
  for (const Op op : emitted_operators()) {
    for (int opset = kOldestOpset + 1; opset <= onnx_format::newest_opset(); ++opset) {
      const onnx_format::OnnxSchema* before = schema_at(op, opset - 1);
      if (before != nullptr && before != schema_at(op, opset) && !has_rule(op, opset)) {
        without_rule.emplace(to_string(op), opset);
      }
    }
  }
  const std::set<Step> excused = excused_steps();
  for (const Step& step : without_rule) EXPECT_TRUE(excused.contains(step)) << step.first << ' ' << step.second;
  for (const Step& step : excused) EXPECT_TRUE(without_rule.contains(step)) << step.first << ' ' << step.second;
}

TEST(VersionSteps, FewOperatorsHoldAModelAboveTheOldestOpset) {
  std::vector<std::string> irreplaceable;
  for (const Op op : emitted_operators()) {
    const std::string name(to_string(op));
    const bool is_packed = name.find("Sequence") != std::string::npos;  // By `remove_sequences`.
    if (schema_at(op, kOldestOpset) == nullptr && !Rulebook::get().decomposition(op) && !is_packed) {
      irreplaceable.push_back(name);
    }
  }
  EXPECT_EQ(irreplaceable, (std::vector<std::string>{"Unique"}));
}

}  // namespace
}  // namespace pt2onnx::legalize
