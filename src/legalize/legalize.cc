#include "legalize/legalize.h"

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/rewrite.h"
#include "legalize/carriers.h"
#include "legalize/indices.h"
#include "legalize/rulebook.h"
#include "legalize/sequences/remove_sequences.h"

namespace pt2onnx {
namespace {

constexpr Code kCannotAvoid{"cannot-avoid"};
constexpr Code kNoKernel{"no-kernel"};
constexpr Code kLostPrecision{"lost-precision"};

Replacement decompose(const Node& node, const Capabilities& target) {
  const std::optional<Rule>& rule = Rulebook::get().decomposition(node.op);
  return rule ? (*rule)(node, target) : Replacement{};
}

/// Replaces an operator that the target is without. Only one that merely has no kernel may stay.
Replacement do_without(const Node& node, const Capabilities& target) {
  Replacement parts = decompose(node, target);
  if (!parts.empty()) return parts;
  switch (target.availability(node.op)) {
    case Availability::kAvoided:
      throw Error(kCannotAvoid, "cannot avoid {}: it has no decomposition for this use", node.op_type());
    case Availability::kNoKernel:
      warn(Error(kNoKernel, "{} has no kernel for {} in opset {}", target.name(), node.op_type(), target.opset()));
      return {};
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

/// Prefers exact casts, then a decomposition, then casts that lose precision.
Replacement fit_dtypes(const Node& node, const Capabilities& target) {
  const Carriers carriers = choose_carriers(node, target);
  if (carriers.fit == Carriers::Fit::kNotNeeded) return {};
  if (carriers.fit == Carriers::Fit::kExact) return run_as(node, carriers.dtypes);
  if (Replacement parts = decompose(node, target); !parts.empty()) return parts;

  const std::string feature = fmt::format("{} on {}", node.op_type(), node.input(carriers.worst_input).dtype());
  if (carriers.fit == Carriers::Fit::kNone) refuse_opset(node, target, feature);
  warn(Error(kLostPrecision, "the target has no {}, so it runs in {} and may lose precision", feature,
             carriers.dtypes[carriers.worst_input]));
  return run_as(node, carriers.dtypes);
}

Replacement legalize_node(const Node& node, const Capabilities& target) {
  Replacement replacement;
  if (!target.has(node.op)) replacement = do_without(node, target);
  if (replacement.empty()) replacement = restrict(node, target);
  if (replacement.empty()) replacement = fit_dtypes(node, target);
  return replacement;
}

}  // namespace

void legalize(const Profile& target) {
  Builder& builder = Builder::current();
  builder.expand_sizes();
  const Capabilities capabilities(target);
  remove_sequences(capabilities);
  if (target.opset < 11) remove_negative_indices();
  rewrite([&](Node& node) -> Replacement {
    if (node.op >= Op::kInput) return {};
    try {
      return legalize_node(node, capabilities);
    } catch (Error& error) {
      builder.diagnostics().report(std::move(error).at(*node.location));
      return {};
    }
  });
}

}  // namespace pt2onnx
