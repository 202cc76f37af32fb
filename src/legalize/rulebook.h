#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <vector>

#include "graph/rewrite.h"
#include "legalize/legalize.h"
#include "target/capabilities.h"

namespace pt2onnx::legalize {

/// A function of a node, and of the target's capabilities if it wants them. It returns the value or values that
/// replace the node, or none where it does not apply. What it builds is legalised in turn.
class Rule {
 public:
  template <typename Function, typename = std::enable_if_t<!std::is_same_v<Function, Rule>>>
  Rule(Function function)
      : apply_([function](const Node& node, [[maybe_unused]] const Capabilities& target) {
          if constexpr (std::is_invocable_v<Function, const Node&>) {
            return as_replacement(function(node));
          } else {
            return as_replacement(function(node, target));
          }
        }) {}

  Replacement operator()(const Node& node, const Capabilities& target) const { return apply_(node, target); }

 private:
  static Replacement as_replacement(Value value) { return value ? Replacement{value} : Replacement{}; }
  static Replacement as_replacement(Values values) { return values; }

  std::function<Replacement(const Node&, const Capabilities&)> apply_;
};

/// All that the legaliser knows about operators, beyond their schemas.
class Rulebook {
 public:
  using Ops = std::initializer_list<Op>;
  using Test = bool (*)(const Node&);

  /// A rewrite of the nodes that some targets cannot take as they are. Its result must not need it again.
  struct Restriction {
    std::optional<int> below_opset;
    std::optional<Quirk> quirk;
    Rule rule;

    bool binds(const Capabilities& target) const;
  };

  static const Rulebook& get();

  /// How to compute the operators without themselves: where the target lacks them, or their dtype, or avoids them.
  void decompose(Ops ops, const Rule& rule);
  /// Another way to write some nodes, which is tried first if a target lacks the form that they have.
  void vary(Ops ops, const Rule& rule);

  void always(Ops ops, const Rule& rule);
  void below(int opset, Ops ops, const Rule& rule);
  void for_quirk(Quirk quirk, Ops ops, const Rule& rule);
  /// These use the operator's decomposition on the nodes that pass the test.
  void decompose_when(Op op, Test test);
  void decompose_below(int opset, Op op, Test test);
  void decompose_for_quirk(Quirk quirk, Op op, Test test);

  const std::optional<Rule>& decomposition(Op op) const { return decompositions_.at(static_cast<size_t>(op)); }
  const std::vector<Rule>& variants(Op op) const { return variants_.at(static_cast<size_t>(op)); }
  const std::vector<Restriction>& restrictions(Op op) const { return restrictions_.at(static_cast<size_t>(op)); }

 private:
  void restrict(Ops ops, const Restriction& restriction);

  std::array<std::optional<Rule>, kOpCount> decompositions_;
  std::array<std::vector<Restriction>, kOpCount> restrictions_;
  std::array<std::vector<Rule>, kOpCount> variants_;
};

/// Refuses the node because the target opset lacks `feature`, such as "TopK with a computed k".
[[noreturn]] void refuse_opset(const Node& node, const Capabilities& target, std::string_view feature);
[[noreturn]] void refuse_without_kernel(const Node& node, const Capabilities& target, std::string_view feature);

}  // namespace pt2onnx::legalize
