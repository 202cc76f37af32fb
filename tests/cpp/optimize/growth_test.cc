// The optimiser's work, counted in the nodes that it builds, grows in proportion to the graph.

#include "fixture.h"

namespace pt2onnx::optimize {
namespace {

using Step = Value (*)(Value state, Value x);

int64_t work_for(int steps, Step step) {
  Graph graph;
  Diagnostics diagnostics;
  Builder builder(graph, diagnostics);
  const Value x = builder.add_input("x", {DType::kFloat32, {builder.input_symbol("n"), 4, 4}});
  Value state = x;
  for (int i = 0; i < steps; ++i) state = step(state, x);
  builder.add_output("y", state);
  optimize({});
  tidy();
  return graph.nodes_created();
}

TEST(Growth, TenTimesTheChainIsAtMostTwelveTimesTheWork) {
  const std::vector<Step> chains{
      [](Value state, Value) { return swap_axes(op::Tanh(state), 1, 2); },
      [](Value state, Value x) { return reshape_like(op::Tanh(flatten(state)), x); },
      [](Value state, Value x) {
        return concat({state, x}, 1);
      },
      [](Value state, Value) { return op::Tanh(expand(slice(state, 2, 0, 1), state.shape())); },
      [](Value state, Value) {
        return op::MatMul(state, constant(DType::kFloat32, {4, 4}, std::vector(16, 0.5))) + 1;
      },
  };
  for (size_t i = 0; i < chains.size(); ++i) EXPECT_LE(work_for(700, chains[i]), 12 * work_for(70, chains[i])) << i;
}

}  // namespace
}  // namespace pt2onnx::optimize
