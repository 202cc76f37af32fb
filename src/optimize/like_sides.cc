#include "optimize/like_sides.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/checks/condition.h"
#include "graph/node_identity.h"
#include "graph/rewrite.h"
#include "graph/walk.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::optimize {
namespace {

/// Bounds the recursion, and the work for each If.
constexpr int kMostComparedValues = 2000;

bool may_divide_by_zero(Dim size) {
  if (size.is_static()) return false;
  return std::any_of(size.expr()->terms.begin(), size.expr()->terms.end(), [](const DimTerm& term) {
    return std::any_of(term.factors.begin(), term.factors.end(), [](const DimAtom* atom) {
      if (atom->kind == DimAtom::Kind::kSymbol) return false;
      const bool divides = atom->kind == DimAtom::Kind::kFloorDiv || atom->kind == DimAtom::Kind::kMod;
      return (divides && !known_ne(atom->right, 0)) || may_divide_by_zero(atom->left) ||
             may_divide_by_zero(atom->right);
    });
  });
}

/// Holds one side of an If, the general one, against the other, for the inputs that take the other.
class SideComparison {
 public:
  SideComparison(const Block* general, const std::vector<Condition>& facts) : general_(general) {
    for (const Condition& fact : facts) facts_.push_back(&fact);
  }

  /// Whether `ours` can be computed for these inputs, and is then `theirs`.
  bool gives(Value ours, Value theirs) {
    ours = resolve(ours);
    theirs = resolve(theirs);
    if (ours == theirs) return true;
    if (!ours || !theirs || ours.is_sequence() || ours.dtype() != theirs.dtype()) return false;
    const std::pair key(&ours.data(), &theirs.data());
    if (const auto known = compared_.find(key); known != compared_.end()) return known->second;
    return ++steps_ < kMostComparedValues && (compared_[key] = compare(ours, theirs));
  }

  /// Whether it can be computed for these inputs, although the model does not compute it for them.
  bool cannot_fail(Value value) {
    value = resolve(value);
    if (!value || scope_of(value.node()) != general_) return true;
    const auto all_safe = [&](const Values& values) {
      return std::all_of(values.begin(), values.end(), [&](Value input) { return cannot_fail(input); });
    };
    return ++steps_ < kMostComparedValues && is_total(value.node()) && all_safe(value.node().inputs);
  }

 private:
  bool holds(const Condition& claim) const { return given(claim, facts_).is(true); }
  bool are_equal(Dim a, Dim b) const { return !(a - b).is_unknown() && holds(Condition::equal(a, b)); }
  bool are_equal(const Shape& a, const Shape& b) const {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [&](Dim x, Dim y) { return are_equal(x, y); });
  }
  bool is_empty(Value value) const { return are_equal(value.numel(), 0); }

  bool is_total(const Node& node) const {
    const Value result = node.output();
    if (node.op == Op::kSizes)
      return std::none_of(result.contents()->begin(), result.contents()->end(), may_divide_by_zero);
    if (node.op == Op::kConstantOfShape || node.op == Op::kExpand) {
      const Shape* sizes = node.inputs.back().contents();
      const auto is_size = [&](Dim size) { return holds(Condition::at_least(size, 0)); };
      return sizes != nullptr && std::all_of(sizes->begin(), sizes->end(), is_size) &&
             (node.op == Op::kConstantOfShape || node.input(0).numel() == 1);
    }
    if (node.op == Op::kGather) return node.input(1).constant() && node.input(0).size(node.get_int("axis")).is_static();
    if (node.op == Op::kSlice || node.op == Op::kUnsqueeze || node.op == Op::kTranspose) return true;
    const bool is_join = node.op == Op::kConcat;
    if (!is_join && !has_trait(node.op, Trait::kElementwise)) return false;
    if ((node.op == Op::kDiv || node.op == Op::kMod) && !is_floating(result.dtype())) return false;
    return std::all_of(node.inputs.begin(), node.inputs.end(), [&](Value input) {
      for (int64_t axis = 0; input && axis < input.rank(); ++axis) {
        const bool is_free = is_join ? axis == node.get_int("axis") : input.size(axis) == 1;
        if (!is_free && !are_equal(input.size(axis), result.size(axis - input.rank()))) return false;
      }
      return true;
    });
  }

  /// The input that the node hands on unchanged.
  Value passed_on(const Node& node) {
    const Value result = node.output();
    if (node.op == Op::kConcat) {
      const auto is_kept = [&](Value part) { return are_equal(part.shape(), result.shape()); };
      const auto kept = std::find_if(node.inputs.begin(), node.inputs.end(), is_kept);
      return kept != node.inputs.end() && is_total(node) ? *kept : Value();
    }
    if (node.op == Op::kPad) {
      const Shape* pads = node.input(1).contents();
      return pads != nullptr && are_equal(*pads, Shape(pads->size(), 0)) ? node.input(0) : Value();
    }
    const std::optional<Ints> steps = node.op == Op::kSlice ? known_ints(node.input(4)) : std::nullopt;
    const bool keeps_order = steps && std::all_of(steps->begin(), steps->end(), [](int64_t step) { return step > 0; });
    const bool is_by_sizes = node.op == Op::kResize && node.input(3) && !node.input(1);
    return (keeps_order || is_by_sizes) && are_equal(node.input(0).shape(), result.shape()) ? node.input(0) : Value();
  }

  bool compare(Value ours, Value theirs) {
    if (is_empty(ours) && are_equal(ours.shape(), theirs.shape()) && cannot_fail(ours)) return true;
    if (ours.contents() != nullptr && theirs.contents() != nullptr) {
      return ours.shape() == theirs.shape() && are_equal(*ours.contents(), *theirs.contents()) && cannot_fail(ours);
    }
    const Node& node = ours.node();
    if (scope_of(ours.node()) != general_ || !is_shareable(node)) return false;
    if (const Value kept = passed_on(node); kept && gives(kept, theirs)) {
      const auto is_harmless = [&](Value input) { return input == kept || cannot_fail(input); };
      if (std::all_of(node.inputs.begin(), node.inputs.end(), is_harmless)) return true;
    }
    const Node& other = theirs.node();
    const Node twin{.op = node.op, .inputs = other.inputs, .attributes = node.attributes};
    return node.op != Op::kSizes && ours.data().index == theirs.data().index &&
           node.outputs.size() == other.outputs.size() && same_computation(twin, other) &&
           std::equal(node.inputs.begin(), node.inputs.end(), other.inputs.begin(), other.inputs.end(),
                      [&](Value a, Value b) { return gives(a, b); });
  }

  const Block* general_;
  std::vector<const Condition*> facts_;
  std::map<std::pair<const ValueData*, const ValueData*>, bool> compared_;
  int steps_ = 0;
};

/// What holds wherever each block runs, as far as its own If says.
using Entries = std::unordered_map<const Block*, Condition>;

std::vector<Condition> facts_in(const Block* block, const Entries& entries) {
  std::vector<Condition> facts;
  for (; block != nullptr; block = block->parent) {
    const auto entry = entries.find(block);
    if (entry == entries.end() || block->is_inlined) continue;
    const Condition& holds = entry->second;
    const std::vector<Condition> parts = holds.kind == Condition::Kind::kAll ? holds.parts : std::vector{holds};
    facts.insert(facts.begin(), parts.begin(), parts.end());
  }
  return facts;
}

Replacement take_general_side(const Node& node, const Entries& entries) {
  for (const size_t side : {0, 1}) {
    Block* const general = node.blocks[side];
    const Block* const special = node.blocks[1 - side];
    const std::vector<Condition> facts = facts_in(special, entries);
    SideComparison comparison(general, facts);
    const auto is_alike = [&](Value result) {
      const size_t index = result.data().index;
      return result.data().uses == 0 || comparison.gives(general->outputs[index], special->outputs[index]);
    };
    if (std::all_of(node.outputs.begin(), node.outputs.end(), is_alike)) return inline_block(general);
  }
  return {};
}

/// "Pad if it is not a multiple" pads by zero otherwise.
Replacement choose_pads(const Node& node) {
  if (node.outputs.size() != 1 || node.output().is_sequence()) return {};
  const Node* model = nullptr;
  Values sources;
  Values pads;
  for (Block* block : node.blocks) {
    const Value result = resolve(block->outputs.front());
    const Node* pad = scope_of(result.node()) == block ? producer(result, Op::kPad) : nullptr;
    sources.push_back(pad != nullptr ? pad->input(0) : result);
    pads.push_back(pad != nullptr ? pad->input(1) : sizes(Shape(2 * result.rank(), 0)));
    if (pad == nullptr) continue;
    const bool differs =
        model && (model->input(2) != pad->input(2) || model->get_string("mode") != pad->get_string("mode"));
    const bool has_own_fill = pad->input(2) && scope_of(pad->input(2).node()) == block;
    if (differs || has_own_fill || !SideComparison(block, {}).cannot_fail(pads.back())) return {};
    model = pad;
  }
  if (model == nullptr || sources[0] != sources[1]) return {};
  for (Block* block : node.blocks) inline_block(block);
  for (const Value amounts : pads) scope_of(amounts.node());  // It moves the node out, where the builder can see it.
  const Value chosen = where(reshape(node.input(0), {}), pads[0], pads[1]);
  return Builder::current().emit_like(*model, {sources[0], chosen, model->input(2)});
}

}  // namespace

void merge_like_sides() {
  Graph& graph = Builder::current().graph();
  if (!graph.any_node([](const Node& node) { return node.op == Op::kIf; })) return;
  Entries entries;
  for (const Node* node : schedule(graph)) {
    if (node->op != Op::kIf) continue;
    const Condition holds = Condition::of(node->input(0));
    entries.emplace(node->blocks[0], holds);
    entries.emplace(node->blocks[1], !holds);
  }
  rewrite([&](const Node& node) -> Replacement {
    if (node.op != Op::kIf) return {};
    Replacement results = take_general_side(node, entries);
    return results.empty() ? choose_pads(node) : results;
  });
}

}  // namespace pt2onnx::optimize
