#include "legalize/rulebook.h"

#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

constexpr Code kNoKernel{"no-kernel"};

Rulebook all_rules() {
  Rulebook rules;
  register_arithmetic_rules(rules);
  register_attention_rules(rules);
  register_bit_rules(rules);
  register_comparison_rules(rules);
  register_control_rules(rules);
  register_float64_rules(rules);
  register_function_rules(rules);
  register_indexing_rules(rules);
  register_integer_rules(rules);
  register_matrix_rules(rules);
  register_normalization_rules(rules);
  register_quantization_rules(rules);
  register_random_rules(rules);
  register_reduction_rules(rules);
  register_region_rules(rules);
  register_resampling_rules(rules);
  register_shape_rules(rules);
  register_signal_rules(rules);
  register_slicing_rules(rules);
  register_variants(rules);
  register_window_rules(rules);
  return rules;
}

Rule decompose_if(Rulebook::Test test) {
  return [test](const Node& node, const Capabilities& target) {
    if (!test(node)) return Replacement{};
    Replacement parts = Rulebook::get().decomposition(node.op).value()(node, target);
    if (parts.empty()) refuse_opset(node, target, fmt::format("this form of {}", node.op_type()));
    return parts;
  };
}

}  // namespace

bool Rulebook::Restriction::binds(const Capabilities& target) const {
  return (!quirk || target.has(*quirk)) && (!below_opset || target.opset() < *below_opset);
}

const Rulebook& Rulebook::get() {
  static const Rulebook rules = all_rules();
  return rules;
}

void Rulebook::decompose(Ops ops, const Rule& rule) {
  for (const Op op : ops) decompositions_.at(static_cast<size_t>(op)) = rule;
}

void Rulebook::vary(Ops ops, const Rule& rule) {
  for (const Op op : ops) variants_.at(static_cast<size_t>(op)).push_back(rule);
}

void Rulebook::always(Ops ops, const Rule& rule) { restrict(ops, {std::nullopt, std::nullopt, rule}); }

void Rulebook::below(int opset, Ops ops, const Rule& rule) { restrict(ops, {opset, std::nullopt, rule}); }

void Rulebook::for_quirk(Quirk quirk, Ops ops, const Rule& rule) { restrict(ops, {std::nullopt, quirk, rule}); }

void Rulebook::decompose_when(Op op, Test test) { always({op}, decompose_if(test)); }

void Rulebook::decompose_below(int opset, Op op, Test test) { below(opset, {op}, decompose_if(test)); }

void Rulebook::decompose_for_quirk(Quirk quirk, Op op, Test test) { for_quirk(quirk, {op}, decompose_if(test)); }

void Rulebook::restrict(Ops ops, const Restriction& restriction) {
  for (const Op op : ops) restrictions_.at(static_cast<size_t>(op)).push_back(restriction);
}

void refuse_opset(const Node& node, const Capabilities& target, std::string_view feature) {
  const std::string& source = node.location->operator_name;
  throw Error(kOpsetTooOld, "{} needs {}, which opset {} lacks", source.empty() ? "the model" : source, feature,
              target.opset());
}

void refuse_without_kernel(const Node& node, const Capabilities& target, std::string_view feature) {
  const std::string& source = node.location->operator_name;
  if (target.profile().is_chosen) {
    throw Error(kNoKernel, "{} needs {}, which {} lacks, and nothing else computes the same",
                source.empty() ? "the model" : source, feature, target.name())
        .help("write this step in another way, or leave it out with --start-at or --stop-after");
  }
  throw Error(kNoKernel, "{} has no kernel for {} in opset {}, and nothing else computes the same", target.name(),
              feature, target.opset())
      .help("for a runtime that has one, pass --spec-only");
}

}  // namespace pt2onnx::legalize
