#include "graph/rewrite.h"

#include <algorithm>

#include "graph/builder.h"
#include "graph/node_identity.h"
#include "graph/size_emitter.h"
#include "graph/walk.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

bool is_live(const Node& node) {
  return std::any_of(node.outputs.begin(), node.outputs.end(), [](Value output) { return output.data().uses > 0; });
}

/// Adds to a value's uses. A node that thereby comes alive, or dies, passes that on to what it needs.
void count_uses(Value value, int64_t change) {
  std::vector<std::pair<Value, int64_t>> pending{{value, change}};
  while (!pending.empty()) {
    const auto [current, amount] = pending.back();
    pending.pop_back();
    Node& node = current.node();
    const bool was_live = is_live(node);
    current.data().uses += amount;
    if (is_live(node) == was_live) continue;
    for (size_t i = 0; const Value* needed = dependency(node, i); ++i) {
      if (*needed) pending.emplace_back(resolve(*needed), was_live ? -1 : 1);
    }
  }
}

/// Gives a value that a rule has just built what was known about the one that it replaces.
void inherit_facts(Value fresh, Value old) {
  if (old.is_sequence() || fresh.node().op == Op::kInput || fresh.node().scope != old.node().scope) return;
  for (int64_t axis = 0; axis < old.rank(); ++axis) {
    if (!fresh.size(axis).is_static()) fresh.data().type.shape[axis] = old.size(axis);
  }
  if (fresh.contents() == nullptr) fresh.data().contents = old.data().contents;
}

}  // namespace

class Rewriter {
 public:
  explicit Rewriter(FunctionRef<Replacement(Node&)> rule)
      : builder_(Builder::current()), rule_(rule), block_(builder_.block()), location_(builder_.location()) {}
  ~Rewriter() {
    builder_.set_block(block_);
    builder_.set_location(location_);
  }
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;

  bool run() {
    Graph& graph = builder_.graph();
    schedule(graph);
    builder_.known_nodes_.clear();
    if (builder_.size_emitter_) builder_.size_emitter_->restart();
    walk(graph, graph.main().outputs, [&](Node& node) {
      try {
        visit(node);
      } catch (Error& error) {
        throw std::move(error).at(*node.location);
      }
    });
    return changed_;
  }

 private:
  void visit(Node& node) {
    builder_.set_block(scope_of(node));
    builder_.set_location(node.location);
    const int64_t first_new = builder_.graph().nodes_created();
    Replacement replacement = fold_or_share(node);
    if (replacement.empty()) replacement = rule_(node);
    if (!replacement.empty() && replacement != node.outputs) {
      replace(node, replacement, first_new);
    } else if (builder_.size_emitter_) {
      for (const Value output : node.outputs) builder_.size_emitter_->note(output);
    }
  }

  Replacement fold_or_share(Node& node) {
    if (!is_shareable(node)) return {};
    if (node.op != Op::kWeight) node.hash = hash_node(node);
    // A rule may have built it during this walk.
    if (builder_.known_nodes_.find(node.hash, [&](const Node* known) { return known == &node; })) return {};
    if (auto equal = builder_.find_equal(node); equal && *equal != node.outputs) return *std::move(equal);
    builder_.known_nodes_.add(node.hash, &node);
    std::vector<ValueType> types;
    types.reserve(node.outputs.size());
    for (const Value output : node.outputs) types.push_back(output.type());
    return builder_.evaluate(node, types).value_or(Values());
  }

  void replace(Node& node, const Replacement& replacement, int64_t first_new) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Value old = node.output(i);
      const Value fresh = i < replacement.size() ? resolve(replacement[i]) : Value();
      if (fresh == old || (!fresh && old.data().uses == 0)) continue;
      ensure(static_cast<bool>(fresh), "a rule for {} dropped an output that is used", node.op_type());
      const bool fits = fresh.dtype() == old.dtype() && (old.is_sequence() || fresh.rank() == old.rank());
      ensure(fits, "a rule for {} replaced {} by {}", node.op_type(), old.type(), fresh.type());
      if (fresh.node().id >= first_new) inherit_facts(fresh, old);
      const int64_t uses = old.data().uses;
      count_uses(fresh, uses);
      count_uses(old, -uses);
      old.data().replacement = fresh;
      changed_ = true;
    }
  }

  Builder& builder_;
  FunctionRef<Replacement(Node&)> rule_;
  Block* block_;
  const Location* location_;
  bool changed_ = false;
};

bool rewrite(FunctionRef<Replacement(Node&)> rule) { return Rewriter(rule).run(); }

void respell_sizes(FunctionRef<Dim(Dim)> change) {
  const Builder& builder = Builder::current();
  for (Node* node : schedule(builder.graph())) {
    if (node->op != Op::kSizes) continue;
    Shape& contents = node->output().data().contents.value();
    for (Dim& size : contents) size = change(size);
    node->inputs.clear();
    for (const DimAtom* symbol : symbols_in(contents)) node->inputs.push_back(builder.source_of(symbol).value);
  }
}

Values inline_block(Block* block) {
  block->is_inlined = true;
  return block->outputs;
}

}  // namespace pt2onnx::inline graph
