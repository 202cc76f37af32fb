#include "graph/builder.h"

#include <gtest/gtest.h>

#include "graph/algebra.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "graph/rewrite.h"

namespace pt2onnx {
namespace {

class BuilderTest : public testing::Test {
 protected:
  /// The operators that compute `result`, in order.
  std::string operators(Value result) {
    graph.main().outputs = {result};
    return operators();
  }
  std::string operators() {
    std::string text;
    for (const Node* node : schedule(graph)) {
      if (node->op != Op::kInput && node->op != Op::kWeight) text += std::string(node->op_type()) + " ";
    }
    return text;
  }

  Graph graph;
  Diagnostics diagnostics;
  Builder builder{graph, diagnostics};
  Dim n = builder.input_symbol("n");
  Dim m = builder.input_symbol("m");
  Value x = builder.add_input("x", {DType::kFloat32, {n, m, 6}});
};

TEST_F(BuilderTest, EqualNodesAreSharedButRandomOnesAreNot) {
  EXPECT_EQ(op::Relu(x) + 1, op::Relu(x) + 1);
  EXPECT_NE(op::RandomUniformLike(x), op::RandomUniformLike(x));
}

TEST_F(BuilderTest, ArithmeticOnShapesFoldsSymbolically) {
  const Value shape = op::Shape(x);
  EXPECT_EQ(to_dim(select(shape, 0, 0) * select(shape, 0, -1) / 3), 2 * n);
  EXPECT_EQ((select(shape, 0, 1) >= 0).known_number(), 1);
  EXPECT_FALSE((select(shape, 0, 1) > 0).known_number());
}

TEST_F(BuilderTest, SizesOfViews) {
  EXPECT_EQ(reshape(x, {-1, 3}).shape(), (Shape{2 * n * m, 3}));
  EXPECT_EQ(slice(x, 1, 1, INT64_MAX).size(1), max(m - 1, 0));
  EXPECT_EQ(slice(x, 2, -5, 100, 2).size(2), 3);
  EXPECT_EQ(flip(x, {0}).shape(), x.shape());
  EXPECT_THROW(reshape(select(select(x, 0, 0), 0, 0), {4}), Error);
}

TEST_F(BuilderTest, ExpandedSizesReadRunsOfAxes) {
  graph.main().outputs = {reshape(x, {n, m, 2, 3})};
  builder.expand_sizes();
  EXPECT_EQ(operators(), "Shape Concat Reshape ");
}

TEST_F(BuilderTest, ASizeFromOneBranchDoesNotEscapeIt) {
  const Value flag = builder.add_input("flag", {DType::kBool, {}});
  const Value result = branch(
      flag, [&] { return Values{op::NonZero(x)}; }, [&] { return Values{op::NonZero(-x)}; })[0];
  EXPECT_EQ(result.size(0), 3);
  EXPECT_TRUE(builder.is_visible(result.size(1), &graph.main()));
}

TEST_F(BuilderTest, ALoopWidensOnlyTheSizesThatChange) {
  const Value result = loop(n, {}, {x}, [&](Dim /*iteration*/, const Values& state) {
    return LoopStep{.carried = {concat({state[0], x}, 1)}};
  })[0];
  EXPECT_EQ(result.size(0), n);
  EXPECT_NE(result.size(1), 2 * m);
}

TEST_F(BuilderTest, ARewriteVisitsWhatItsRuleBuilds) {
  graph.main().outputs = {op::Tanh(op::Relu(x))};
  EXPECT_TRUE(rewrite([](const Node& node) -> Replacement {
    if (node.op == Op::kRelu) return {op::Abs(op::Sin(node.input(0)))};
    if (node.op == Op::kSin) return {op::Cos(node.input(0))};
    return {};
  }));
  EXPECT_EQ(operators(), "Cos Abs Tanh ");
}

TEST_F(BuilderTest, UsesStayExactDuringARewrite) {
  const Value shared = op::Relu(x);
  graph.main().outputs = {op::Sin(shared) + op::Cos(shared)};
  int64_t uses_at_cos = 0;
  rewrite([&](const Node& node) -> Replacement {
    if (node.op == Op::kCos) uses_at_cos = shared.data().uses;
    return node.op == Op::kSin ? Replacement{x} : Replacement{};
  });
  EXPECT_EQ(uses_at_cos, 1);
}

TEST_F(BuilderTest, ADeepGraphNeedsNoDeepStack) {
  Value y = x;
  for (int i = 0; i < 50'000; ++i) y = op::Tanh(y);
  EXPECT_EQ(operators(y).size(), 50'000 * std::string("Tanh ").size());
}

}  // namespace
}  // namespace pt2onnx
