// What a target lacks in every operator: dtypes, dynamic shapes, and a way to stop.

#include <algorithm>
#include <cmath>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "legalize/bounds.h"
#include "legalize/data_sizes.h"
#include "legalize/legalize.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::legalize {
namespace {

constexpr Code kUnenforceableCheck{"unenforceable-check"};

void report_at(const Node& node, Error error) {
  Builder::current().diagnostics().report(std::move(error).at(*node.location));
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

bool begins_size_inside(const Node& node) {
  const std::vector<const DimAtom*> symbols = symbols_in(node.output().shape());
  return node.scope->parent != nullptr && std::any_of(symbols.begin(), symbols.end(), [](const DimAtom* symbol) {
           return !Builder::current().is_visible(Builder::current().graph().symbols().of(symbol),
                                                 &Builder::current().graph().main());
         });
}

/// Only the first node is named: those after it inherit its sizes.
void hold_to_shapes(const std::vector<Node*>& nodes, const Profile& target) {
  for (const Value input : Builder::current().graph().main().inputs) {
    if (target.shapes != ShapeSupport::kFixed || is_static(input.shape())) continue;
    throw Error(kTargetLimit, "{} needs fixed sizes, and the input `{}` is {}", target.name, input.data().name,
                input.type())
        .help("leave out the dynamic axes, or pin them with --input");
  }
  const bool is_only_inside = target.shapes == ShapeSupport::kAny;
  DataDependence dependence;
  for (const Node* node : nodes) {
    if (!dependence.visit(*node) || (is_only_inside && !begins_size_inside(*node))) continue;
    return report_at(*node, Error(kTargetLimit, "{} cannot run a result whose size depends on the data{}", target.name,
                                  is_only_inside ? " inside a branch or a loop" : "")
                                .help("--stop-after leaves the end of a model to other code"));
  }
}

}  // namespace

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
  if (target.shapes != ShapeSupport::kAny || target.quirks.contains(Quirk::kSizesOnTheHost))
    hold_to_shapes(nodes, target);
}

}  // namespace pt2onnx::legalize
