// For a target without float64.

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "legalize/bounds.h"
#include "legalize/carriers.h"
#include "legalize/legalize.h"
#include "legalize/ratios.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::legalize {
namespace {

bool is_double(Value value) { return value && value.dtype() == DType::kFloat64; }

bool is_whole(Value x) { return x.node().op == Op::kCast && is_integer(x.node().input(0).dtype()); }

/// Whether float32 holds the same numbers. An axis is taken to be shorter than 2^24.
bool is_exact_in_float32(Value value, int depth = 6) {
  if (!is_double(value)) return true;
  if (const Constant* tensor = value.constant()) {
    return all_elements<double>(*tensor, [](double x) { return static_cast<float>(x) == x; });
  }
  const Node& node = value.node();
  const auto is_exact = [&](Value input) { return is_exact_in_float32(input, depth - 1); };
  if (depth == 0) return false;
  if (node.op == Op::kCast) {
    const Value source = node.input(0);
    return is_floating(source.dtype()) || source.contents() != nullptr || bounds_of(source).is_within(0x1p24);
  }
  if (node.op == Op::kMul || node.op == Op::kDiv) {
    const auto is_power_of_two = [](Value x) {
      int exponent = 0;
      return std::abs(std::frexp(x.known_number().value_or(0), &exponent)) == 0.5;
    };
    return (is_power_of_two(node.input(1)) && is_exact(node.input(0))) ||
           (node.op == Op::kMul && is_power_of_two(node.input(0)) && is_exact(node.input(1)));
  }
  if (node.op == Op::kPow) return node.input(0).known_number() == 2 && is_whole(node.input(1));
  const bool keeps_digits = has_trait(node.op, Trait::kPicking) || node.op == Op::kFloor || node.op == Op::kCeil ||
                            node.op == Op::kNeg || node.op == Op::kConcat || node.op == Op::kWhere;
  return keeps_digits && std::all_of(node.inputs.begin(), node.inputs.end(), is_exact);
}

/// Whether the last digits of an operand can change the result by more than a rounding would.
bool magnifies_rounding(const Node& node) {
  if (node.op == Op::kFloor || node.op == Op::kCeil || node.op == Op::kRound || node.op == Op::kMod) return true;
  return !node.outputs.empty() && !is_floating(node.output().dtype()) && node.op != Op::kShape &&
         node.op != Op::kSizes && node.op != Op::kIsNaN;
}

Replacement in_float32(const Node& node) {
  if (node.op >= Op::kInput || !node.blocks.empty() || node.output().is_sequence()) return {};
  if (std::none_of(node.inputs.begin(), node.inputs.end(), is_double)) return {};
  if (node.op == Op::kCast) {
    const Node* widening = producer(node.input(0), Op::kCast);
    return widening ? Values{cast(cast(widening->input(0), DType::kFloat32), node.output().dtype())} : Values();
  }
  std::vector<DType> dtypes;
  for (const Value input : node.inputs) dtypes.push_back(!input || is_double(input) ? DType::kFloat32 : input.dtype());
  return run_as(node, dtypes);
}

}  // namespace

void narrow_float64(const Profile& target) {
  Graph& graph = Builder::current().graph();
  const auto gives_double = [](const Node& node) {
    return std::any_of(node.outputs.begin(), node.outputs.end(), is_double);
  };
  if (!graph.any_node(gives_double)) return;
  for (const Values* ports : {&graph.main().inputs, &graph.main().outputs}) {
    const auto port = std::find_if(ports->begin(), ports->end(), is_double);
    if (port == ports->end()) continue;
    throw Error(kTargetLimit, "{} has no float64, which an input or an output of the model is", target.name)
        .help("convert the model and its inputs to float32")
        .at(*port->node().location);
  }
  scale_sizes_in_integers();
  const auto is_exact = [](Value input) { return is_exact_in_float32(input); };
  for (const Node* node : schedule(graph)) {
    if (!magnifies_rounding(*node) || std::all_of(node->inputs.begin(), node->inputs.end(), is_exact)) continue;
    Builder::current().diagnostics().report(Error(kTargetLimit,
                                                  "{} has no float64, and in float32 this {} could give another result",
                                                  target.name, node->op_type())
                                                .at(*node->location));
  }
  rewrite([](const Node& node) { return in_float32(node); });
}

}  // namespace pt2onnx::legalize
