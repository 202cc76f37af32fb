#include "legalize/legalize.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/rewrite.h"
#include "legalize/carriers.h"
#include "legalize/indices.h"
#include "legalize/rulebook.h"
#include "legalize/sequences/remove_sequences.h"

namespace pt2onnx::legalize {
namespace {

constexpr Code kCannotAvoid{"cannot-avoid"};

/// Where a target lacks two operators that stand in for each other, decomposing them would never end.
constexpr int kDeepestDecomposition = 24;
constexpr size_t kMostSilenced = 256;

Replacement decompose(const Node& node, const Capabilities& target) {
  const std::optional<Rule>& rule = Rulebook::get().decomposition(node.op);
  return rule ? (*rule)(node, target) : Replacement{};
}

/// Replaces an operator that the target is without.
Replacement do_without(const Node& node, const Capabilities& target) {
  Replacement parts = decompose(node, target);
  if (!parts.empty()) return parts;
  switch (target.availability(node.op)) {
    case Availability::kAvoided:
      throw Error(kCannotAvoid, "cannot avoid {}: it has no decomposition for this use", node.op_type());
    case Availability::kNoKernel:
      refuse_without_kernel(node, target, node.op_type());
    default:
      refuse_opset(node, target, node.op_type());
  }
}

Replacement restrict(const Node& node, const Capabilities& target) {
  for (const Rulebook::Restriction& restriction : Rulebook::get().restrictions(node.op)) {
    if (!restriction.binds(target)) continue;
    if (Replacement better = restriction.rule(node, target); !better.empty()) return better;
  }
  return {};
}

/// Prefers exact casts, then a decomposition.
Replacement fit_dtypes(const Node& node, const Capabilities& target) {
  const Carriers carriers = choose_carriers(node, target);
  if (carriers.fit == Carriers::Fit::kNotNeeded) return {};
  if (carriers.fit == Carriers::Fit::kExact) return run_as(node, carriers.dtypes);
  if (Replacement parts = decompose(node, target); !parts.empty()) return parts;

  const std::string feature = fmt::format("{} on {}", node.op_type(), node.input(carriers.worst_input).dtype());
  const Capabilities specification({.opset = target.opset()});
  if (choose_carriers(node, specification).fit == Carriers::Fit::kNone) refuse_opset(node, target, feature);
  refuse_without_kernel(node, target, feature);
}

/// Prefers another spelling of the same operator, then a decomposition.
Replacement without_form(const Node& node, const Capabilities& target, const OperatorForm& form) {
  const auto is_spared = [&](Value result) { return result && target.lacking_form(result.node()) != &form; };
  for (const Rule& rule : Rulebook::get().variants(node.op)) {
    Replacement other = rule(node, target);
    if (std::any_of(other.begin(), other.end(), is_spared)) return other;
  }
  if (Replacement parts = decompose(node, target); !parts.empty() && parts != node.outputs) return parts;
  refuse_without_kernel(node, target, form.describe(node));
}

Replacement legalize_node(const Node& node, const Capabilities& target) {
  Replacement replacement;
  if (!target.has(node.op)) replacement = do_without(node, target);
  if (replacement.empty()) replacement = restrict(node, target);
  if (const OperatorForm* form = replacement.empty() ? target.lacking_form(node) : nullptr) {
    replacement = without_form(node, target, *form);
  }
  if (replacement.empty()) replacement = fit_dtypes(node, target);
  return replacement;
}

}  // namespace

void legalize(const Profile& target) {
  Builder& builder = Builder::current();
  const Capabilities capabilities(target);
  builder.expand_sizes();
  remove_sequences(capabilities);
  if (target.opset < 11 || capabilities.has(Quirk::kNoNegativeIndices)) remove_negative_indices();
  std::vector<int> depths;        // By a node's id: how many rules it took to reach it.
  std::vector<Location> refused;  // The rest of such a call's nodes would only repeat the reason.
  rewrite([&](Node& node) -> Replacement {
    if (node.op >= Op::kInput || std::find(refused.begin(), refused.end(), *node.location) != refused.end()) return {};
    try {
      depths.resize(builder.graph().nodes_created());
      const int depth = depths[node.id];
      if (depth > kDeepestDecomposition) refuse_without_kernel(node, capabilities, node.op_type());
      Replacement replacement = legalize_node(node, capabilities);
      depths.resize(builder.graph().nodes_created(), depth + 1);
      return replacement;
    } catch (Error& error) {
      builder.diagnostics().report(std::move(error).at(*node.location));
      if (refused.size() < kMostSilenced) refused.push_back(*node.location);
      return {};
    }
  });
}

}  // namespace pt2onnx::legalize
