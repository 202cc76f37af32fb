#include <cmath>
#include <numbers>

#include "fixture.h"

namespace pt2onnx::optimize {
namespace {

TEST_F(OptimizeTest, NeutralOperandsGoUnlessTheyBroadcast) {
  const Value x = input({n, 3});
  EXPECT_EQ(optimized(op::Add(op::Mul(x, ones({3}, x.dtype())), zeros({1}, x.dtype()))), "");
  EXPECT_EQ(optimized(op::Mul(x, ones({2, 1, 3}, x.dtype()))), "Mul");
  EXPECT_EQ(optimized(x * 0), "Mul");  // It keeps NaN.
}

TEST_F(OptimizeTest, OnlyLosslessCastsAreSkipped) {
  const auto through = [&](DType from, DType by) { return optimized(cast(cast(input({n}, from), by), from)); };
  EXPECT_EQ(through(DType::kFloat16, DType::kFloat32), "");
  EXPECT_EQ(through(DType::kBool, DType::kFloat16), "");
  EXPECT_EQ(through(DType::kInt32, DType::kFloat64), "");
  EXPECT_EQ(through(DType::kInt32, DType::kFloat32), "Cast Cast");
  EXPECT_EQ(through(DType::kFloat16, DType::kBFloat16), "Cast Cast");
  EXPECT_EQ(through(DType::kInt8, DType::kUInt32), "Cast Cast");
}

TEST_F(OptimizeTest, IntegersAreReassociatedAndFloatsAreNot) {
  EXPECT_EQ(optimized(input({n}, DType::kInt64) + 2 + 3), "Add");
  EXPECT_EQ(optimized(input({n}) + 2 + 3), "Add Add");
}

TEST_F(OptimizeTest, OnlyComparisonsOfIntegersAreInverted) {
  EXPECT_EQ(optimized(~(input({n}, DType::kInt64) <= 2)), "Greater");
  EXPECT_EQ(optimized(~(input({n}) <= 2)), "LessOrEqual Not");
}

Value written_gelu(Value x, double divisor) { return x * 0.5 * (op::Erf(x / divisor) + 1); }

TEST_F(OptimizeTest, GeluIsRecognisedWhereTheOpsetHasIt) {
  EXPECT_EQ(optimized(written_gelu(input({n}), std::numbers::sqrt2)), "Gelu");
  EXPECT_EQ(optimized(written_gelu(input({n}), std::numbers::sqrt2), 19), "Mul Div Erf Add Mul");
  EXPECT_EQ(optimized(written_gelu(input({n}), 1.414)), "Mul Div Erf Add Mul");
  const Value x = input({n});
  const Value cubic = x + 0.044715 * op::Pow(x, Scalar(3).as(x.dtype()));
  EXPECT_EQ(optimized(0.5 * x * (1 + op::Tanh(std::sqrt(2 / std::numbers::pi) * cubic))), "Gelu");
  EXPECT_EQ(result().get_string("approximate"), "tanh");
}

TEST_F(OptimizeTest, HardSwishIsRecognised) {
  const auto written = [](Value x, double shift) {
    return x * op::Clip(x + shift, Scalar(0).as(x.dtype()), Scalar(6).as(x.dtype())) / 6;
  };
  EXPECT_EQ(optimized(written(input({n}), 3)), "HardSwish");
  EXPECT_EQ(optimized(written(input({n}), 2)), "Add Clip Mul Div");
}

Value by_root_mean_square(Value x, int64_t axis) {
  return x * op::Reciprocal(op::Sqrt(reduce_mean(x * x, {axis}, true) + 0.25));
}

TEST_F(OptimizeTest, LayerNormIsRecognisedOnTheLastAxes) {
  const auto written = [&](int64_t axis) {
    const Value x = input({n, 4, 4});
    return by_root_mean_square(x - reduce_mean(x, {axis}, true), axis) * weight("w", {4}) + weight("b", {4}, 7);
  };
  EXPECT_EQ(optimized(written(2)), "LayerNormalization");
  EXPECT_EQ(result().get_float("epsilon"), 0.25);
  EXPECT_EQ(result().input(2).data().name, "b");
  EXPECT_EQ(optimized(written(1)), "ReduceMean Sub Mul ReduceMean Add Sqrt Div Mul Add");
}

TEST_F(OptimizeTest, RmsNormIsRecognisedFromOpset23) {
  EXPECT_EQ(optimized(weight("w", {4}) * by_root_mean_square(input({n, 4}), 1), 23), "RMSNormalization");
  EXPECT_EQ(optimized(by_root_mean_square(input({n, 4}), 1), 22), "Mul ReduceMean Add Sqrt Div");
}

TEST_F(OptimizeTest, AttentionIsRecognisedUnlessARowMayBeHidden) {
  const auto written = [&](Value mask) {
    const Shape shape{n, 2, 2, 8};
    const Value scores = op::MatMul(input(shape), swap_axes(input(shape), 2, 3)) / 4;
    return op::MatMul(op::Softmax(scores + mask), input(shape));
  };
  EXPECT_EQ(optimized(written(constant(DType::kFloat32, {2, 2}, {0, -INFINITY, 0, 0})), 23), "Attention");
  EXPECT_EQ(result().get_float("scale"), 0.25);
  const std::string unfused = "Transpose MatMul Div Add Softmax MatMul";
  EXPECT_EQ(optimized(written(constant(DType::kFloat32, {2, 2}, {0, 0, -INFINITY, -INFINITY})), 23), unfused);
  EXPECT_EQ(optimized(written(input({2, 2})), 23), unfused);
}

TEST_F(OptimizeTest, RotaryEmbeddingNeedsTablesWithEqualHalves) {
  const auto written = [&](Value angles) {
    const Value x = input({1, 2, 3, 4});
    return x * op::Cos(angles) + concat({-slice(x, 3, 2, 4), slice(x, 3, 0, 2)}, 3) * op::Sin(angles);
  };
  const Value half = weight("angles", {3, 2});
  EXPECT_EQ(optimized(written(concat({half, half}, 1)), 23), "RotaryEmbedding");
  EXPECT_EQ(optimized(written(weight("angles", {3, 4})), 23), "Mul Split Neg Concat Mul Add");
}

}  // namespace
}  // namespace pt2onnx::optimize
