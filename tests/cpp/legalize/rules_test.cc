// Forms of operators that PyTorch's own rarely lead to. The rest are held against PyTorch in tests/python/opsets.

#include <gtest/gtest.h>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "legalize/legalize.h"

namespace pt2onnx::legalize {
namespace {

using Numbers = std::vector<double>;

class Rules : public testing::Test {
 protected:
  /// An input of the graph, whose values only `result` makes known.
  Value input(const Ints& shape, const Numbers& values, DType dtype = DType::kFloat32) {
    const Value x = builder_.add_input("x", {dtype, to_shape(shape)});
    given_.emplace_back(x, Constant::from_doubles(dtype, shape, values));
    return x;
  }

  void legalize_for(const Profile& target, Value y) {
    builder_.add_output("y", y);
    legalize(target);
    for (const Diagnostics::Entry& entry : diagnostics_.entries()) ADD_FAILURE() << entry.error.message();
  }

  const Node& last_node() { return *schedule(graph_).back(); }

  /// Legalises, then evaluates by constant folding.
  void expect_result(const Profile& target, Value y, const Numbers& expected) {
    legalize_for(target, y);
    for (const auto& [x, tensor] : given_) x.data().replacement = constant(tensor);
    rewrite([](const Node& /*node*/) { return Replacement{}; });
    const Constant* result = graph_.main().outputs.front().constant();
    ASSERT_NE(result, nullptr) << to_string(graph_);
    const Numbers actual = result->doubles();
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 1e-5) << "element " << i;
  }

  Graph graph_;
  Diagnostics diagnostics_;
  Builder builder_{graph_, diagnostics_};
  std::vector<std::pair<Value, Constant>> given_;
};

TEST_F(Rules, CeilModeBecomesPadsAtTheEnd) {
  const Value x = input({1, 1, 6}, {1, 2, 3, 4, 5, 6});
  legalize_for({.opset = 9}, op::MaxPool(x, {.ceil_mode = 1, .kernel_shape = {3}, .strides = {2}}).y);
  EXPECT_EQ(last_node().get_ints("pads"), (Ints{0, 1}));
  EXPECT_EQ(last_node().get_int("ceil_mode"), 0);
}

TEST_F(Rules, NoWindowStartsInThePaddingBeforeOpset22) {
  const Value x = input({1, 1, 3}, {1, 2, 3});
  legalize_for({.opset = 21}, op::MaxPool(x, {.ceil_mode = 1, .kernel_shape = {2}, .pads = {1, 1}, .strides = {2}}).y);
  EXPECT_EQ(last_node().get_int("ceil_mode"), 0);
  EXPECT_EQ(last_node().output().size(2), 2);
}

TEST_F(Rules, AnAverageCountsPadsButNotTheOverhang) {
  const Value y =
      op::AveragePool(input({1, 1, 4}, {3, 6, 9, 12}),
                      {.ceil_mode = 1, .count_include_pad = 1, .kernel_shape = {3}, .pads = {1, 1}, .strides = {2}});
  expect_result({.avoid = {"AveragePool"}}, y, {3, 9, 6});
}

TEST_F(Rules, DilatedAveragePool) {
  const Value y = op::AveragePool(input({1, 1, 4}, {1, 2, 5, 8}), {.dilations = {2}, .kernel_shape = {2}});
  expect_result({.opset = 18}, y, {3, 5});
}

TEST_F(Rules, ArgMaxOfTheLastTie) {
  expect_result({.opset = 11}, op::ArgMax(input({4}, {7, 1, 7, 2}), {.select_last_index = 1}), {2});
}

TEST_F(Rules, ExclusiveReversedCumSum) {
  const Value y = op::CumSum(input({4}, {1, 2, 3, 4}), to_value(0), {.exclusive = 1, .reverse = 1});
  expect_result({.opset = 7}, y, {9, 7, 4, 0});
}

TEST_F(Rules, GatherNDWithBatchesAndNegativeIndices) {
  const Value index = input({2, 1}, {-1, 0}, DType::kInt64);
  expect_result({.opset = 11}, op::GatherND(input({2, 3}, {1, 2, 3, 4, 5, 6}), index, {.batch_dims = 1}), {3, 4});
}

TEST_F(Rules, OneHotCountsFromTheEnd) {
  const Value y = op::OneHot(input({2}, {-1, 1}, DType::kInt64), to_value(3), input({2}, {5, 8}), {.axis = 0});
  expect_result({.opset = 10}, y, {5, 5, 5, 8, 8, 5});
}

TEST_F(Rules, AntialiasingWidensTheFilter) {
  const Value y = op::Resize(input({1, 4}, {0, 7, 14, 21}), {}, {}, ints({1, 2}),
                             {.antialias = 1, .exclude_outside = 1, .mode = "linear"});
  expect_result({.opset = 17}, y, {5, 16});
}

TEST_F(Rules, EinsumWithADiagonalAndAnEllipsis) {
  const Value a = input({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), b = input({2, 2}, {1, 10, 100, 1000});
  expect_result({.opset = 11}, op::Einsum({a, b}, {.equation = "...ii,ji->...j"}), {41, 4100, 85, 8500});
}

TEST_F(Rules, InterleavedRotaryEmbeddingOfPartOfAHead) {
  const Value cos = input({2, 1}, {1, 0}), sin = input({2, 1}, {0, 1});
  const Value y = op::RotaryEmbedding(input({1, 1, 4}, {1, 2, 3, 4}), cos, sin, input({1, 1}, {1}, DType::kInt64),
                                      {.interleaved = 1, .num_heads = 1, .rotary_embedding_dim = 2});
  expect_result({.opset = 22}, y, {-2, 1, 3, 4});
}

TEST_F(Rules, QuantizingPerAxisRoundsToEvenAndSaturates) {
  const Value zero_points = input({2}, {10, 0}, DType::kUInt8);
  const Value y =
      op::QuantizeLinear(input({2, 2}, {5, -99, 0.75, 999}), input({2}, {2, 0.5}), zero_points, {.axis = 0});
  expect_result({.opset = 10}, y, {12, 0, 2, 255});
}

TEST_F(Rules, IntegerMatMulWithZeroPoints) {
  const Value a = input({1, 2}, {200, 3}, DType::kUInt8), b = input({2, 1}, {-100, 4}, DType::kInt8);
  expect_result({.opset = 7}, op::MatMulInteger(a, b, input({}, {1}, DType::kUInt8)), {-19892});
}

}  // namespace
}  // namespace pt2onnx::legalize
