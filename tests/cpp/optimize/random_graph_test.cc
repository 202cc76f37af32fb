// Seeded random graphs with a dynamic axis must compute the same before and after they are optimised.
// A graph is run by building it again on constant inputs, which folds all of it.

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_map>

#include "fixture.h"

namespace pt2onnx::optimize {
namespace {

class RandomGraph {
 public:
  RandomGraph(unsigned seed, Dim n) : random_(seed) {
    values_.push_back(Builder::current().add_input("x", {DType::kFloat32, {seed % 3 == 0 ? 2 : n, 4, 6}}));
    for (int step = 0; step < 12; ++step) {
      const Value x = chance(5) ? pick(values_) : values_.back();
      const Value y = x.rank() == 0 ? unsqueeze(x, {0}) : chance(3) ? compute(x) : move(x);
      if (y.rank() <= 5 && static_count(y.shape()) <= 200) values_.push_back(y);
    }
  }

  Values outputs() { return {values_.back(), pick(values_)}; }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool chance(int64_t one_in) { return below(one_in) == 0; }
  template <typename T>
  T pick(const std::vector<T>& items) {
    return items[below(std::ssize(items))];
  }

  static int64_t static_count(const Shape& shape) {
    int64_t count = 1;
    for (const Dim size : shape) count *= size.is_static() ? size.value() : 4;
    return count;
  }

  Value numbers(const Shape& shape) {
    std::vector<double> elements(static_count(shape), static_cast<double>(below(2)));
    if (chance(2)) std::generate(elements.begin(), elements.end(), [&] { return below(7) - 3; });
    return constant(DType::kFloat32, to_ints(shape), elements);
  }

  /// An earlier value or a constant that broadcasts against x.
  Value partner(Value x) {
    const Value earlier = pick(values_);
    if (earlier.shape() == x.shape()) return earlier;
    Shape shape = subshape(x.shape(), below(x.rank() + 1));
    for (Dim& size : shape) size = size.is_static() && chance(2) ? size : 1;
    const Value small = numbers(shape);
    return chance(3) ? expand(small, x.shape()) : small;
  }

  Value compute(Value x) {
    const int64_t axis = below(x.rank());
    const Value other = partner(x);
    switch (below(9)) {
      case 0:
        return x + other;
      case 1:
        return other * x;
      case 2:
        return other - -x;
      case 3:
        return op::Relu(x);
      case 4:
        return where(~(x < other), x, other);
      case 5:
        return cast(cast(x, pick<DType>({DType::kFloat64, DType::kFloat16, DType::kBool})), x.dtype());
      case 6:
        return reduce_sum(x, {axis}, chance(2));
      default:
        return x.size(-1).is_static() ? op::MatMul(x, numbers({x.size(-1), 3})) : x;
    }
  }

  Value regroup(Value x, int64_t axis) {
    const Dim size = x.size(axis);
    const Dim factor = 2 + below(2);
    if (chance(2) && floor_div(size, factor) * factor == size) {
      return reshape(x, with_inserted(with_size(x.shape(), axis, factor), axis + below(2), floor_div(size, factor)));
    }
    return axis == 0 ? x : reshape(x, without(with_size(x.shape(), axis - 1, x.size(axis - 1) * size), axis));
  }

  Value cut(Value x, int64_t axis) {
    if (!x.size(axis).is_static()) return slice(x, axis, 0, INT64_MAX);
    const int64_t size = x.size(axis).value();
    if (size < 2) return squeeze(x, {axis});
    const int64_t middle = 1 + below(size - 1);
    switch (below(5)) {
      case 0:
        return select(x, axis, middle);
      case 1:
        return slice(x, axis, middle - size, size, 1 + below(2));
      case 2:
        return pick(split(x, axis, {middle, size - middle}));
      case 3:
        return flip(x, {axis});
      default:
        return concat({slice(x, axis, middle, size), slice(x, axis, 0, middle)}, axis);
    }
  }

  Value move(Value x) {
    const int64_t axis = below(x.rank());
    switch (below(10)) {
      case 0:
      case 1:
      case 2:
        return move_axis(x, axis, below(x.rank()));
      case 3:
      case 4:
      case 5:
        return regroup(x, axis);
      case 6:
        return unsqueeze(x, {axis});
      case 7:
        return expand(unsqueeze(x, {axis}), with_inserted(x.shape(), axis, 2));
      default:
        return cut(x, axis);
    }
  }

  std::mt19937 random_;
  Values values_;
};

/// The outputs' shapes and elements, one after the other, when the dynamic axis has this size.
std::vector<double> run(Graph& graph, int64_t size) {
  Graph folded;
  Diagnostics diagnostics;
  Builder builder(folded, diagnostics);
  std::unordered_map<const ValueData*, Value> known;
  for (const Node* node : schedule(graph)) {
    Values results;
    if (node->op == Op::kInput) {
      const int64_t rows = node->output().size(0).is_static() ? 2 : size;
      std::vector<double> elements(rows * 24);
      for (size_t i = 0; i < elements.size(); ++i) elements[i] = i == 30 ? NAN : static_cast<double>(i * 7 % 23) - 9;
      results = {constant(DType::kFloat32, {rows, 4, 6}, elements)};
    } else if (node->op == Op::kWeight) {
      results = {constant(*node->weight)};
    } else {
      Values inputs;
      for (const Value input : node->inputs) inputs.push_back(input ? known.at(&input.data()) : input);
      results = builder.emit_like(*node, inputs);
    }
    for (size_t i = 0; i < results.size(); ++i) known[&node->output(i).data()] = results[i];
  }
  std::vector<double> all;
  for (const Value output : graph.main().outputs) {
    const Constant* tensor = known.at(&output.data()).constant();
    if (tensor == nullptr) return {};
    all.insert(all.end(), tensor->sizes().begin(), tensor->sizes().end());
    for (const double element : tensor->doubles()) all.push_back(std::isnan(element) ? 0.5 : element);
  }
  return all;
}

struct Outcome {
  std::vector<std::vector<double>> results;
  size_t nodes = 0;
  std::string text;
};

Outcome build_and_run(unsigned seed, bool optimizes) {
  Graph graph;
  Diagnostics diagnostics;
  Builder builder(graph, diagnostics);
  graph.main().outputs = RandomGraph(seed, builder.input_symbol("n")).outputs();
  if (optimizes) optimize({});
  builder.expand_sizes();
  if (optimizes) tidy();
  Outcome outcome{.results = {run(graph, 0), run(graph, 1), run(graph, 3)}, .text = to_string(graph)};
  outcome.nodes = graph.main().nodes.size();
  return outcome;
}

TEST(RandomGraphs, KeepTheirResultsAndShrink) {
  constexpr unsigned kSeeds = 400;
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  unsigned compared = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const Outcome plain = build_and_run(seed, false);
    const Outcome lean = build_and_run(seed, true);
    // A result too large to fold cannot be compared.
    if (plain.results.back().empty() || lean.results.back().empty()) continue;
    ASSERT_EQ(plain.results, lean.results) << plain.text << "\n" << lean.text;
    nodes_before += plain.nodes;
    nodes_after += lean.nodes;
    ++compared;
  }
  EXPECT_GT(compared, kSeeds * 9 / 10);
  EXPECT_LT(nodes_after, nodes_before * 9 / 10);
}

}  // namespace
}  // namespace pt2onnx::optimize
