#include "fixture.h"
#include "graph/control.h"

namespace pt2onnx::optimize {
namespace {

TEST_F(OptimizeTest, TransposesMergeInOrder) {
  EXPECT_EQ(optimized(transpose(transpose(input({n, 3, 4}), {1, 0, 2}), {0, 2, 1})), "Transpose");
  EXPECT_EQ(result().get_ints("perm"), (Ints{1, 2, 0}));
}

TEST_F(OptimizeTest, TransposesCancelAcrossAFunction) {
  EXPECT_EQ(optimized(swap_axes(op::Relu(swap_axes(input({n, 3}), 0, 1)), 0, 1)), "Relu");
  EXPECT_EQ(optimized(swap_axes(op::Softmax(swap_axes(input({n, 4}), 0, 1)), 0, 1)), "Transpose Softmax Transpose");
}

TEST_F(OptimizeTest, ReshapeTargetsBecomeConstants) {
  const Value x = input({n, m, 6});
  EXPECT_EQ(optimized(reshape(x, {n, m, 2, 3})), "Reshape");
  EXPECT_EQ(ints_of_input(1), (Ints{0, 0, 2, 3}));
  EXPECT_EQ(result().get_int("allowzero"), 0);
  EXPECT_EQ(optimized(reshape(x, {n * m, 6})), "Reshape");
  EXPECT_EQ(ints_of_input(1), (Ints{-1, 6}));
}

TEST_F(OptimizeTest, NoMinusOneBesideASizeThatMayBeZero) {
  EXPECT_EQ(optimized(reshape(input({n, m, 6}), {n, 6 * m})), "Sizes Reshape");
  const Dim positive = builder.input_symbol("p", {.min = 1});
  EXPECT_EQ(optimized(reshape(input({positive, m, 6}), {positive, 6 * m})), "Reshape");
}

TEST_F(OptimizeTest, HeadsAreSplitWithOneReshapeAndOneTranspose) {
  const Value heads = swap_axes(reshape(input({m, n, 8}), {m, n * 2, 4}), 0, 1);
  EXPECT_EQ(optimized(reshape(heads, {n, 2, m, 4})), "Reshape Transpose");
  EXPECT_EQ(result().get_ints("perm"), (Ints{1, 2, 0, 3}));
}

TEST_F(OptimizeTest, AReshapeThatMixesTransposedAxesStays) {
  EXPECT_EQ(optimized(swap_axes(reshape(swap_axes(input({2, 3}), 0, 1), {2, 3}), 0, 1)), "Transpose Reshape Transpose");
}

TEST_F(OptimizeTest, ReductionsAndGathersTakeInAnUnsqueeze) {
  const Value x = input({n, 3, 4});
  EXPECT_EQ(optimized(unsqueeze(reduce_sum(x, {1}), {1})), "ReduceSum");
  EXPECT_EQ(optimized(unsqueeze(select(x, 1, 2), {1})), "Gather");
  EXPECT_EQ(optimized(unsqueeze(reduce_max(x, {1}), {0})), "ReduceMax Unsqueeze");
}

TEST_F(OptimizeTest, RepeatedHeadsAreAGather) {
  EXPECT_EQ(optimized(reshape(expand(unsqueeze(input({n, 2, m, 8}), {2}), {n, 2, 3, m, 8}), {n, 6, m, 8})), "Gather");
  EXPECT_EQ(ints_of_input(1), (Ints{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(optimized(reshape(expand(unsqueeze(input({5, 2, 8}), {1}), {5, 3, 2, 8}), {5, 6, 8})),
            "Unsqueeze Expand Reshape");
}

TEST_F(OptimizeTest, ExpandIsLeftToBroadcastingOnlyIfThatGivesTheShape) {
  const Value rows = input({n, 3});
  EXPECT_EQ(optimized(expand(input({1, 3}), {n, 3}) + rows), "Add");
  EXPECT_EQ(optimized(expand(input({1, 3}), {5, 3}) + input({3})), "Add Expand");
}

TEST_F(OptimizeTest, SlicesMerge) {
  const Value x = input({8, 9});
  EXPECT_EQ(optimized(slice(slice(x, 0, 1, 5), 1, -4, 9)), "Slice");
  EXPECT_EQ(optimized(slice(slice(x, 0, 2, 7), 0, 1, -1)), "Slice");
  EXPECT_EQ(ints_of_input(1), Ints{3});
  EXPECT_EQ(ints_of_input(2), Ints{6});
  EXPECT_EQ(optimized(slice(flip(x, {0}), 0, 1, 3)), "Slice Slice");
}

TEST_F(OptimizeTest, SlicesThatShareOutAnAxisAreASplit) {
  const Value x = input({n, 8});
  EXPECT_EQ(optimized({slice(x, 1, 3, 8), slice(x, 1, 0, 3)}), "Split");
  EXPECT_EQ(graph.main().outputs[0], result().output(1));
  const Value y = input({n, 8});
  EXPECT_EQ(optimized({slice(y, 1, 2, 8), slice(y, 1, 0, 3)}), "Slice Slice");
}

TEST_F(OptimizeTest, APartOfAConcatenationIsThePart) {
  const Value a = input({n, 2});
  const Value b = input({n, 3});
  EXPECT_EQ(optimized(slice(concat({a, b}, 1), 1, 2, 5)), "");
  EXPECT_EQ(graph.main().outputs[0], b);
  EXPECT_EQ(optimized(slice(concat({a, b}, 1), 1, 1, 4)), "Concat Slice");
}

TEST_F(OptimizeTest, ARollIsAGatherUnlessItsSlicesAreShort) {
  const auto rolled = [](Value x) { return concat({slice(x, 0, 2, 3), slice(x, 0, 0, 2)}, 0); };
  EXPECT_EQ(optimized(rolled(input({3, 8}))), "Gather");
  EXPECT_EQ(ints_of_input(1), (Ints{2, 0, 1}));
  EXPECT_EQ(optimized(rolled(input({3, 2}))), "Split Concat");
}

TEST_F(OptimizeTest, OnlyIndicesOnSeparateAxesAreGatheredOneByOne) {
  const Value x = input({4, 5});
  const Value rows = input({3}, DType::kInt64);
  const Value columns = input({3}, DType::kInt64);
  const Value grid = stack({expand(unsqueeze(rows, {1}), {3, 3}), expand(columns, {3, 3})}, 2);
  EXPECT_EQ(optimized(op::GatherND(x, grid)), "Gather Gather");
  EXPECT_EQ(optimized(op::GatherND(x, stack({rows, columns}, 1))), "Unsqueeze Unsqueeze Concat GatherND");
}

TEST_F(OptimizeTest, PositionsAreKnownNotToBeNegative) {
  const Value x = input({n});
  EXPECT_EQ(optimized(where(arange(n) < 0, 0, x)), "");
  EXPECT_EQ(optimized(where(arange(n) < 1, 0, x)), "Sizes Range Less Where");
}

TEST_F(OptimizeTest, AnIfGoesWhenItIsDecidedOrItsSidesAgree) {
  const Value x = input({n});
  const Value flag = input({}, DType::kBool);
  const auto same = [&] { return Values{x}; };
  const auto negated = [&] { return Values{-x}; };
  EXPECT_EQ(optimized(branch(flag | true, negated, same)), "Neg");
  EXPECT_EQ(optimized(branch(flag, same, same)), "");
  EXPECT_EQ(optimized(branch(flag, negated, same)), "Neg If");
}

}  // namespace
}  // namespace pt2onnx::optimize
