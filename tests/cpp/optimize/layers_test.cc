#include <cmath>

#include "fixture.h"

namespace pt2onnx::optimize {
namespace {

class LayersTest : public OptimizeTest {
 protected:
  /// Doubles the first channel and adds 8; triples the second and adds 14.
  static Value batch_norm(Value x) {
    const auto pair = [](double a, double b) { return constant(DType::kFloat32, {2}, {a, b}); };
    return op::BatchNormalization(x, pair(4, 9), pair(10, 20), pair(1, 2), pair(3, 8), {.epsilon = 1});
  }
  Value convolution(Value x) { return op::Conv(x, weight("w", {2, 1, 2}), {}, {.kernel_shape = {2}}); }
};

TEST_F(LayersTest, BatchNormGoesIntoTheConvolutionUnderItsName) {
  EXPECT_EQ(optimized(batch_norm(convolution(input({n, 1, 5})))), "Conv");
  EXPECT_EQ(ints_of_input(1), (Ints{2, 4, 9, 12}));
  EXPECT_EQ(ints_of_input(2), (Ints{8, 14}));
  EXPECT_EQ(result().input(1).data().name, "w");
}

TEST_F(LayersTest, BatchNormGoesIntoALinearLayer) {
  EXPECT_EQ(optimized(batch_norm(op::MatMul(input({n, 2}), weight("w", {2, 2})))), "Gemm");
  EXPECT_EQ(ints_of_input(1), (Ints{2, 6, 6, 12}));
  // Here the channels are not the layer's features.
  EXPECT_EQ(optimized(batch_norm(op::MatMul(input({n, 2, 2}), weight("w", {2, 2})))), "MatMul BatchNormalization");
}

TEST_F(LayersTest, SharedResultsAndWeightsAreNotFoldedInto) {
  const Value y = convolution(input({n, 1, 5}));
  EXPECT_EQ(optimized({y, batch_norm(y)}), "Conv BatchNormalization");
  const Value w = weight("w", {2, 2});
  EXPECT_EQ(optimized(op::MatMul(op::MatMul(input({n, 3, 2}), w) * 2, w)), "MatMul Mul MatMul");
}

TEST_F(LayersTest, AnInfiniteFactorStaysOutside) {
  EXPECT_EQ(optimized(convolution(input({n, 1, 5})) * INFINITY), "Conv Mul");
}

TEST_F(LayersTest, OnlyZeroPaddingGoesIntoAConvolution) {
  EXPECT_EQ(optimized(convolution(pad_axis(input({n, 1, 5}), 2, 1, 2))), "Conv");
  EXPECT_EQ(result().get_ints("pads"), (Ints{1, 2}));
  EXPECT_EQ(optimized(convolution(pad_axis(input({n, 1, 5}), 2, 1, 2, 7))), "Pad Conv");
  EXPECT_EQ(optimized(op::MaxPool(pad_axis(input({n, 1, 5}), 2, 1, 1), {.kernel_shape = {2}}).y), "Pad MaxPool");
}

TEST_F(LayersTest, GemmTakesTheBiasAndTheWeightAsItIsStored) {
  const Value w = weight("w", {50, 40});
  EXPECT_EQ(optimized(op::MatMul(input({n, 40}), swap_axes(w, 0, 1)) + weight("b", {50})), "Gemm");
  EXPECT_EQ(result().get_int("transB"), 1);
  EXPECT_EQ(result().input(1).constant()->sizes(), (Ints{50, 40}));
  EXPECT_EQ(optimized(op::MatMul(input({1, 40}), swap_axes(w, 0, 1)) + input({3, 50})), "Gemm Add");
}

TEST_F(LayersTest, FlattenedRowsKeepTheirAxes) {
  const Value rows = reshape(input({n, m, 4}), {n * m, 4});
  EXPECT_EQ(optimized(reshape(op::Gemm(rows, weight("w", {4, 3}), weight("b", {3})), {n, m, 3})), "MatMul Add");
}

TEST_F(LayersTest, ATiedEmbeddingIsStoredOnce) {
  const Value table = weight("table", {50, 40});
  const Value hidden = op::Gather(table, input({n, m}, DType::kInt64));
  EXPECT_EQ(optimized(op::MatMul(hidden, swap_axes(table, 0, 1)) * 2), "Gather Transpose MatMul Mul");
  EXPECT_EQ(table.data().uses, 2);
}

TEST_F(LayersTest, AChainThatEndsNoLargerThanItBeganFolds) {
  const Value x = input({3000}, DType::kFloat16);
  const Value wide = cast(cast(weight("w", {3000}), DType::kFloat16), DType::kFloat32) * 2;
  EXPECT_EQ(optimized(cast(x, DType::kFloat32) + wide), "Cast Cast Mul Add");
  EXPECT_EQ(optimized(x + cast(wide, DType::kFloat16)), "Add");
  EXPECT_EQ(ints_of_input(1)[4], 10);
  EXPECT_EQ(result().input(1).data().name, "w");
}

TEST_F(LayersTest, EqualWeightsAreStoredOnce) {
  const Value x = input({4000});
  Ints nearly = iota(1, 4001);
  nearly[1234] = 0;
  const Value other = builder.add_weight("c", Constant::from_ints(DType::kFloat32, {4000}, nearly));
  EXPECT_EQ(optimized({x * weight("a", {4000}), x + weight("b", {4000}), x - other}), "Mul Add Sub");
  EXPECT_EQ(result(0).input(1), result(1).input(1));
  EXPECT_EQ(result(2).input(1), other);
}

}  // namespace
}  // namespace pt2onnx::optimize
