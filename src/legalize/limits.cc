// What a target lacks in every operator: dtypes, dynamic shapes, and a way to stop.

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"
#include "legalize/bounds.h"
#include "legalize/carriers.h"
#include "legalize/legalize.h"
#include "tensor/arithmetic.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::legalize {
namespace {

constexpr Code kUnenforceableCheck{"unenforceable-check"};
constexpr Code kTargetLimit{"target-limit"};

void report_at(const Node& node, Error error) {
  Builder::current().diagnostics().report(std::move(error).at(*node.location));
}

bool is_double(Value value) { return value && value.dtype() == DType::kFloat64; }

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
  const bool keeps_digits = has_trait(node.op, Trait::kPicking) || node.op == Op::kFloor || node.op == Op::kCeil ||
                            node.op == Op::kNeg || node.op == Op::kConcat || node.op == Op::kWhere;
  return keeps_digits && std::all_of(node.inputs.begin(), node.inputs.end(), is_exact);
}

/// Whether the last digits of an operand can change the result by more than a rounding would.
bool magnifies_rounding(const Node& node) {
  if (node.op == Op::kFloor || node.op == Op::kCeil || node.op == Op::kRound || node.op == Op::kMod) return true;
  return !node.outputs.empty() && !is_floating(node.output().dtype()) && node.op != Op::kShape && node.op != Op::kSizes;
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

/// A runtime with 32-bit integers clamps larger constants, which does no harm to a bound.
bool exceeds_32_bits(const Node& node, Value input) {
  if (!input || !input.constant() || !is_integer(input.dtype()) || byte_width(input.dtype()) < 4) return false;
  if (node.op == Op::kSlice || node.op == Op::kClip || node.output().dtype() == DType::kBool) return false;
  const Bounds range = bounds_of(input);
  if (input.constant()->numel() > (1 << 20))
    return !all_elements<double>(*input.constant(), [](double x) { return std::abs(x) < 0x1p31; });
  // Hashes multiply by large numbers, and count on all 64 bits of the product.
  const bool is_factor =
      node.op == Op::kMul && input.dtype() == DType::kInt64 && !bounds_of(node.output()).is_within(0x1p31);
  if (is_factor && node.location->operator_name.starts_with("aten::mul") && !range.is_within(0x1p20)) return true;
  return (range.low < -0x1p31 && node.op != Op::kMax) || (range.high >= 0x1p31 && node.op != Op::kMin);
}

void hold_to_dtypes(const Node& node, const Profile& target) {
  for (const Values* values : {&node.inputs, &node.outputs}) {
    for (const Value value : *values) {
      if (!value || value.data().uses == 0 || !target.absent_dtypes.contains(value.dtype())) continue;
      return report_at(node, Error(kTargetLimit, "{} has no {}, which the model needs", target.name, value.dtype()));
    }
  }
  const auto is_too_wide = [&](Value input) { return exceeds_32_bits(node, input); };
  if (target.quirks.contains(Quirk::k32BitIntegers) &&
      std::any_of(node.inputs.begin(), node.inputs.end(), is_too_wide)) {
    report_at(node, Error(kTargetLimit, "{} computes with 32-bit integers, and the model needs more", target.name));
  }
}

/// Finds the nodes whose results have sizes that the values of tensors decide. It sees nodes in their order.
class DataDependence {
 public:
  bool sizes_by_data(const Node& node) {
    const auto is_data = [&](Value value) { return value && data_.contains(&value.node()); };
    const bool is_input = node.op == Op::kInput && node.output().contents() == nullptr;
    if (is_input || !node.blocks.empty() ||
        (node.op != Op::kShape && std::any_of(node.inputs.begin(), node.inputs.end(), is_data)))
      data_.insert(&node);
    bool has_new_symbol = false;
    for (const Value output : node.outputs) {
      if (!output || output.data().uses == 0 || output.is_sequence()) continue;
      for (const DimAtom* symbol : symbols_in(output.shape()))
        has_new_symbol |= symbol->name.empty() && seen_.insert(symbol).second;
    }
    const bool first_gives_sizes = node.inputs.size() == 1 || node.op == Op::kRange || !node.blocks.empty();
    return has_new_symbol && !node.inputs.empty() &&
           std::any_of(node.inputs.begin() + (first_gives_sizes ? 0 : 1), node.inputs.end(), is_data);
  }

 private:
  std::unordered_set<const Node*> data_;
  std::unordered_set<const DimAtom*> seen_;
};

/// Only the first node is named: those after it inherit its sizes.
void hold_to_shapes(const std::vector<Node*>& nodes, const Profile& target) {
  for (const Value input : Builder::current().graph().main().inputs) {
    if (target.shapes != ShapeSupport::kFixed || is_static(input.shape())) continue;
    throw Error(kTargetLimit, "{} needs fixed sizes, and the input `{}` is {}", target.name, input.data().name,
                input.type())
        .help("leave out the dynamic axes, or pin them with --input");
  }
  DataDependence dependence;
  for (const Node* node : nodes) {
    if (!dependence.sizes_by_data(*node)) continue;
    return report_at(*node, Error(kTargetLimit, "{} cannot run a result whose size depends on the data", target.name)
                                .help("--stop-after leaves the end of a model to other code"));
  }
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
  const auto is_exact = [](Value input) { return is_exact_in_float32(input); };
  for (const Node* node : schedule(graph)) {
    if (!magnifies_rounding(*node) || std::all_of(node->inputs.begin(), node->inputs.end(), is_exact)) continue;
    report_at(*node, Error(kTargetLimit, "{} has no float64, and in float32 this {} could give another result",
                           target.name, node->op_type()));
  }
  rewrite([](const Node& node) { return in_float32(node); });
}

void refuse_checks(const Profile& target) {
  for (const Node* node : schedule(Builder::current().graph())) {
    if (node->op != Op::kCheck || node->find("condition") == nullptr) continue;
    report_at(*node, Error(kUnenforceableCheck, "the file is right only if {}, which {} cannot check when it runs",
                           node->get_string("condition"), target.name)
                         .help("fix the sizes that it names, or pass --no-checks and see to it yourself"));
  }
}

void hold_to_limits(const Profile& target) {
  const std::vector<Node*> nodes = schedule(Builder::current().graph());
  for (const Node* node : nodes) {
    if (node->op != Op::kWeight) hold_to_dtypes(*node, target);
  }
  // The writer copies an input or a weight to an output.
  for (const Value output : Builder::current().graph().main().outputs) {
    if (output.node().op != Op::kInput && output.node().op != Op::kWeight) continue;
    const Node copy{.op = Op::kIdentity, .inputs = {output}, .outputs = {output}};
    for (const OperatorForm& form : target.lacks) {
      if (form.is_whole_operator() || !form.matches(copy)) continue;
      throw Error(kTargetLimit, "{} cannot give out a {} as it is", target.name, output.type());
    }
  }
  if (target.shapes != ShapeSupport::kAny) hold_to_shapes(nodes, target);
}

}  // namespace pt2onnx::legalize
