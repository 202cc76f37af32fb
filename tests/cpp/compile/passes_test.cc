#include <gtest/gtest.h>

#include "graph_text.h"

namespace pt2onnx {
namespace {

TEST(Passes, OptimizeMergesTransposesInOrder) {
  EXPECT_EQ(after("optimize", R"((float[n,3,4] x) => (y) {
                a = Transpose<perm=[1,0,2]>(x)
                y = Transpose<perm=[0,2,1]>(a) })"),
            unchanged("(float[n,3,4] x) => (y) { y = Transpose<perm=[1,2,0]>(x) }"));
}

TEST(Passes, OptimizeKeepsTransposesAroundASoftmax) {
  const std::string graph = R"((float[n,4] x) => (y) {
      a = Transpose<perm=[1,0]>(x)
      b = Softmax<axis=-1>(a)
      y = Transpose<perm=[1,0]>(b) })";
  EXPECT_EQ(after("optimize", graph), unchanged(graph));
}

TEST(Passes, Float16NarrowsInputsAndConstants) {
  EXPECT_EQ(after("narrow-floats", "(float[n] x, float w = {3}) => (y) { y = Mul(x, w) }", {.dtype = "float16"}),
            unchanged("(float16[n] x, float w = {3}) => (y) { h = Cast<to=10>(w) y = Mul(x, h) }"));
}

TEST(Passes, LegalizeDecomposesOnlyWhatTheOpsetLacks) {
  const std::string graph = "(float[n] x) => (y) { y = Mish(x) }";
  EXPECT_EQ(after("legalize", graph, {.opset = 17}),
            unchanged("(float[n] x) => (y) { a = Softplus(x) b = Tanh(a) y = Mul(x, b) }"));
  EXPECT_EQ(after("legalize", graph, {.opset = 18}), unchanged(graph));
}

TEST(Passes, RespellTurnsAnInputIntoTheAttributeThatItWas) {
  const std::string graph = "(float[n,3] x, int64[1] axes = {1}) => (y) { y = Unsqueeze(x, axes) }";
  EXPECT_EQ(after("respell", graph, {.opset = 12}),
            "graph(x: float32[n,3]) {\n  %0: float32[n,1,3] = Unsqueeze<axes=[1]>(x)\n  return %0\n}");
  EXPECT_EQ(after("respell", graph, {.opset = 13}), unchanged(graph));
}

}  // namespace
}  // namespace pt2onnx
