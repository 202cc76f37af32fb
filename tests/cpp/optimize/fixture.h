#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "optimize/optimize.h"

namespace pt2onnx::optimize {

class OptimizeTest : public testing::Test {
 protected:
  Value input(const Shape& shape, DType dtype = DType::kFloat32) {
    return builder.add_input("x" + std::to_string(graph.main().inputs.size()), {dtype, shape});
  }

  /// A weight with the elements `first`, `first + 1`, ...
  Value weight(const std::string& name, const Ints& sizes, int64_t first = 1) {
    const int64_t count = product(to_shape(sizes)).value();
    return builder.add_weight(name, Constant::from_ints(DType::kFloat32, sizes, iota(first, first + count)));
  }

  /// The operators left of what computes the results, in order.
  std::string optimized(const Values& results, int opset = 20) {
    graph.main().outputs = results;
    optimize({.opset = opset});
    tidy();
    std::string text;
    for (const Node* node : schedule(graph)) {
      if (node->op == Op::kInput || node->op == Op::kWeight) continue;
      text += (text.empty() ? "" : " ") + std::string(node->op_type());
    }
    return text;
  }
  std::string optimized(Value result, int opset = 20) { return optimized(Values{result}, opset); }

  Node& result(size_t index = 0) { return graph.main().outputs.at(index).node(); }
  Ints ints_of_input(size_t index) { return result().input(index).constant()->ints(); }

  Graph graph;
  Diagnostics diagnostics;
  Builder builder{graph, diagnostics};
  Dim n = builder.input_symbol("n");
  Dim m = builder.input_symbol("m");
};

}  // namespace pt2onnx::optimize
