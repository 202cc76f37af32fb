#include <gtest/gtest.h>

#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"

namespace pt2onnx {
namespace {

class FoldTest : public testing::Test {
 protected:
  static Value int32s(const Ints& sizes, const Ints& values) {
    return constant(Constant::from_ints(DType::kInt32, sizes, values));
  }
  static Ints folded(Value value) { return value.constant() != nullptr ? value.constant()->ints() : Ints{-999}; }

  Graph graph;
  Diagnostics diagnostics;
  Builder builder{graph, diagnostics};
  Value matrix = constant(DType::kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6});
};

TEST_F(FoldTest, IntegersAreExactAndWrap) {
  EXPECT_EQ(folded(ints({(int64_t{1} << 60) + 1}) * 3), Ints{(int64_t{3} << 60) + 3});
  EXPECT_EQ(folded(ints({INT64_MAX}) + 1), Ints{INT64_MIN});
  EXPECT_EQ(folded(ints({INT64_MIN, -7}) / ints({-1, 2})), (Ints{INT64_MIN, -3}));
  EXPECT_EQ(folded(op::Mod(ints({-7, 7, INT64_MIN}), ints({3, -3, -1}))), (Ints{2, -2, 0}));
  EXPECT_EQ(folded(op::Pow(ints({3}), ints({39}))), Ints{4052555153018976267});
}

TEST_F(FoldTest, FloatsRoundAtEachStepAndKeepNaN) {
  EXPECT_EQ((constant(DType::kFloat32, {}, {0x1p24}) + 1 - 0x1p24).known_number(), 0);
  EXPECT_TRUE(std::isnan(*maximum(constant(DType::kFloat32, {}, {1}), NAN).known_number()));
  EXPECT_EQ(folded(op::Round(matrix - 0.5)), (Ints{0, 2, 2, 4, 4, 6}));
}

TEST_F(FoldTest, WhatIsUndefinedIsLeftToTheRuntime) {
  EXPECT_FALSE((int32s({1}, {1}) / int32s({1}, {0})).constant());
  EXPECT_FALSE(op::Gather(matrix, ints({2})).constant());
  EXPECT_FALSE(cast(matrix * 100, DType::kInt8).constant());
  EXPECT_FALSE(op::BitShift(int32s({1}, {1}), int32s({1}, {32}), {.direction = "LEFT"}).constant());
}

TEST_F(FoldTest, RandomAndQuantizedValuesStay) {
  EXPECT_FALSE(op::RandomUniformLike(matrix).constant());
  EXPECT_FALSE(op::DequantizeLinear(cast(matrix, DType::kInt8), Scalar(0.5).as(DType::kFloat32)).constant());
}

TEST_F(FoldTest, TheFileDoesNotGrow) {
  EXPECT_TRUE(expand(matrix, {100, 2, 3}).constant());
  EXPECT_FALSE(expand(matrix, {1000, 2, 3}).constant());
  EXPECT_FALSE((arange(1000) + arange_along(1000, 0, 2)).constant());
  const Value halves = cast(arange(2000), DType::kFloat16);
  EXPECT_TRUE(halves.constant());
  EXPECT_FALSE(cast(halves, DType::kFloat32).constant());
}

TEST_F(FoldTest, ALongChainKeepsFolding) {
  Value x = arange(2000);
  for (int i = 0; i < 100; ++i) x = x + x - x + 1;
  EXPECT_EQ(folded(x), iota(100, 2100));
}

TEST_F(FoldTest, Movement) {
  EXPECT_EQ(folded(op::Slice(matrix, ints({-1}), ints({-9}), ints({-1}), ints({-2}))), (Ints{3, 1, 6, 4}));
  EXPECT_EQ(folded(op::Tile(slice(matrix, 1, 0, 2), ints({1, 2}))), (Ints{1, 2, 1, 2, 4, 5, 4, 5}));
  EXPECT_EQ(folded(op::Pad(matrix, ints({0, 2, 0, 1}), {}, {.mode = "reflect"})),
            (Ints{3, 2, 1, 2, 3, 2, 6, 5, 4, 5, 6, 5}));
  EXPECT_EQ(folded(pad_axis(matrix, 1, -2, 1, 9)), (Ints{3, 9, 6, 9}));
  EXPECT_EQ(folded(op::Trilu(matrix, to_value(1))), (Ints{0, 2, 3, 0, 0, 6}));
  EXPECT_EQ(folded(op::Trilu(matrix, {}, {.upper = 0})), (Ints{1, 0, 0, 4, 5, 0}));
}

TEST_F(FoldTest, Indexing) {
  const Value places = reshape(ints({-1, 0}), {2, 1});
  const Value updates = constant(DType::kFloat32, {2, 1}, {10, 20});
  EXPECT_EQ(folded(op::GatherElements(matrix, places, {.axis = 1})), (Ints{3, 4}));
  EXPECT_EQ(folded(op::GatherND(matrix, places)), (Ints{4, 5, 6, 1, 2, 3}));
  EXPECT_EQ(folded(op::GatherND(matrix, places, {.batch_dims = 1})), (Ints{3, 4}));
  EXPECT_EQ(folded(op::ScatterElements(matrix, places, updates, {.axis = 1, .reduction = "add"})),
            (Ints{1, 2, 13, 24, 5, 6}));
  EXPECT_EQ(folded(op::ScatterND(matrix, places, matrix)), (Ints{4, 5, 6, 1, 2, 3}));
}

TEST_F(FoldTest, Reductions) {
  EXPECT_EQ(folded(reduce_sum(matrix, {0})), (Ints{5, 7, 9}));
  EXPECT_EQ(folded(op::ReduceL1(-matrix, ints({-1}))), (Ints{6, 15}));
  EXPECT_EQ(op::ReduceL2(constant(DType::kFloat32, {2}, {3, -4})).known_number(), 5);
  EXPECT_EQ(folded(op::CumSum(matrix, to_value(1), {.exclusive = 1, .reverse = 1})), (Ints{5, 3, 0, 11, 6, 0}));
  EXPECT_EQ(folded(op::ArgMax(minimum(matrix, 2), {.axis = 1})), (Ints{1, 0}));
  EXPECT_EQ(folded(op::MatMul(matrix, swap_axes(matrix, 0, 1))), (Ints{14, 32, 32, 77}));
}

}  // namespace
}  // namespace pt2onnx
