#include "interpret/boundary/cut.h"

#include <algorithm>

#include "graph/builder.h"
#include "graph/checks/checks.h"
#include "graph/rewrite.h"
#include "graph/walk.h"
#include "interpret/boundary/inputs.h"
#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"
#include "program/module_calls.h"
#include "support/nearest.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::interpret {
namespace {

constexpr Code kBadCut{"bad-cut"};

bool lists(const std::vector<std::string>& paths, const std::string& path) {
  return std::find(paths.begin(), paths.end(), path) != paths.end();
}

int64_t error_count() {
  int64_t count = 0;
  for (const Diagnostics::Entry& entry : Builder::current().diagnostics().entries())
    count += entry.is_warning ? 0 : entry.count;
  return count;
}

void require_unconditional(const std::string& path) {
  if (Builder::current().block()->parent == nullptr) return;
  throw Error(kBadCut, "the model cannot be cut at `{}`, which runs in a branch or a loop", path)
      .help("name a module around that, or one before or after it");
}

[[noreturn]] void throw_uncalled(const Program& program, const std::string& path, std::string_view flag) {
  std::vector<std::string> paths = module_paths(program);
  const bool exists = std::erase(paths, path) > 0;
  const std::string nearest = nearest_names(path, paths);
  throw Error(kBadArgument, "{}: {} `{}`", flag,
              exists ? "the part that is converted never calls" : "the model calls no module", path)
      .help("{}", nearest.empty() ? "the model records no modules" : "the nearest are " + nearest);
}

void add_needs(const Condition& condition, Values& values) {
  if (condition.value) values.push_back(condition.value);
  for (const DimAtom* symbol : symbols_in({condition.size}))
    values.push_back(Builder::current().source_of(symbol).value);
  for (const Condition& part : condition.parts) add_needs(part, values);
}

std::unordered_set<const Node*> nodes_behind(Values roots) {
  std::unordered_set<const Node*> nodes;
  walk(Builder::current().graph(), roots, [&](Node& node) { nodes.insert(&node); });
  return nodes;
}

}  // namespace

bool Cut::starts_at(const std::string& path) const {
  return lists(options_.start_at, path) && !entered_.contains(path);
}

void Cut::note_start() {
  Graph& graph = Builder::current().graph();
  before_.nodes = graph.nodes_created();
  before_.errors = error_count();
  if (const Assumptions* assumed = graph.main().assumptions.get()) {
    before_.checks = assumed->checks.size();
    before_.inner_tokens = assumed->inner_tokens.size();
    before_.inner_checks = assumed->inner_checks.size();
  }
}

void Cut::enter(const std::string& path, const Items& arguments, const std::vector<std::string>& names) {
  if (!starts_at(path)) return;
  require_unconditional(path);
  if (entered_.empty()) note_start();
  std::vector<Entry>& entries = entered_[path];
  for (size_t i = 0; i < arguments.size(); ++i) {
    replace(path, arguments[i], path + '_' + (i < names.size() && !names[i].empty() ? names[i] : std::to_string(i)), 0);
  }
  if (entries.size() == 1) entries.front().name = path;
}

void Cut::replace(const std::string& path, const Item& argument, const std::string& name, int depth) {
  constexpr int kDeepest = 16;
  const bool is_dict = argument.is(Item::Kind::kDict);
  if ((is_dict || argument.is(Item::Kind::kList) || argument.is(Item::Kind::kTuple)) && depth < kDeepest) {
    const Items items = is_dict ? entries_of(argument) : items_of(argument);
    for (size_t i = 0; i < items.size(); ++i)
      replace(path, items[i], fmt::format("{}_{}", name, is_dict ? i / 2 : i), depth + 1);
  }
  if (!argument.is(Item::Kind::kTensor) || !replaced_.insert(&argument.tensor()).second) return;
  Tensor& tensor = argument.tensor();
  const Value input = new_input(tensor.view->type, path);
  entered_[path].push_back({name, input});
  rebind(tensor, new_contiguous_tensor(input)->view);
}

Value Cut::new_input(const ValueType& type, const std::string& name) {
  Builder& builder = Builder::current();
  ValueType own = type;
  for (size_t axis = 0; axis < own.shape.size(); ++axis) {
    Dim& size = own.shape[axis];
    const DimAtom* atom = size.is_static() ? nullptr : as_atom(size);
    if (size.is_static() || (atom != nullptr && !atom->name.empty())) continue;
    auto known =
        std::find_if(new_sizes_.begin(), new_sizes_.end(), [&](const auto& pair) { return pair.second == size; });
    if (known == new_sizes_.end()) {
      const std::string label = replaced_.size() > 1 ? fmt::format("{}_{}", name, replaced_.size() - 1) : name;
      const Range range{.min = std::max<int64_t>(size.range().min, 0), .max = size.range().max};
      known = new_sizes_.emplace(known, builder.input_symbol(fmt::format("{}_dim{}", label, axis), range), size);
    }
    size = known->first;
  }
  return builder.add_input(name, own);
}

void Cut::leave(const std::string& path, const Item& result) {
  if (!lists(options_.stop_after, path) || left_.contains(path)) return;
  require_unconditional(path);
  left_[path].add(result, "");
  const auto is_done = [&](const std::string& other) { return left_.contains(other); };
  if (std::all_of(options_.stop_after.begin(), options_.stop_after.end(), is_done)) throw Stopped();
}

void Cut::add_results(const Program& program, Outputs& outputs) const {
  const bool may_be_skipped = error_count() > 0 && program.script;
  for (const std::string& path : options_.start_at) {
    if (!entered_.contains(path) && !may_be_skipped) throw_uncalled(program, path, "--start-at");
  }
  for (const std::string& path : options_.stop_after) {
    if (left_.contains(path)) {
      outputs.append(left_.at(path));
    } else if (!may_be_skipped) {
      throw_uncalled(program, path, "--stop-after");
    }
  }
}

void Cut::read_sizes_from_new_inputs() {
  Builder& builder = Builder::current();
  for (const auto& [path, entries] : entered_) {
    for (const Entry& entry : entries) builder.read_symbols_from(entry.input);
  }
  respell_sizes([&](Dim size) {
    const auto known =
        std::find_if(new_sizes_.begin(), new_sizes_.end(), [&](const auto& pair) { return pair.second == size; });
    return known == new_sizes_.end() ? size : known->first;
  });
}

/// An earlier check stays if the part has the inputs that it is about. Returns the nodes that the part needs.
Cut::Nodes Cut::settle_checks(Values roots) const {
  Assumptions* const assumed = Builder::current().graph().main().assumptions.get();
  if (assumed == nullptr) return nodes_behind(roots);
  for (size_t i = before_.checks; i < assumed->checks.size(); ++i) add_needs(assumed->checks[i].condition, roots);
  const auto first_own_token = assumed->inner_tokens.begin() + static_cast<std::ptrdiff_t>(before_.inner_tokens);
  roots.insert(roots.end(), first_own_token, assumed->inner_tokens.end());
  Nodes live = nodes_behind(roots);
  const auto is_outside = [&](const Values& needs) {
    const Nodes nodes = nodes_behind(needs);
    return std::any_of(nodes.begin(), nodes.end(), [&](const Node* node) {
      const bool is_input = node->op == Op::kInput && node->scope->parent == nullptr;
      return (is_input || has_trait(node->op, Trait::kLayer)) && !live.contains(node);
    });
  };
  for (size_t i = 0; i < before_.checks; ++i) {
    Values needs;
    add_needs(assumed->checks[i].condition, needs);
    if (is_outside(needs)) assumed->checks[i].condition = Condition::of(true);
  }
  if (is_outside({assumed->inner_tokens.begin(), first_own_token})) {
    std::fill(assumed->inner_tokens.begin(), first_own_token, empty_token());
    assumed->inner_checks.erase(assumed->inner_checks.begin(),
                                assumed->inner_checks.begin() + static_cast<std::ptrdiff_t>(before_.inner_checks));
  }
  return live;
}

/// The new inputs come first. They take over the names that the user gave to inputs that are gone.
void Cut::choose_inputs(const Nodes& live) const {
  Values& inputs = Builder::current().graph().main().inputs;
  std::vector<Entry> entries;
  for (const std::string& path : options_.start_at)
    entries.insert(entries.end(), entered_.at(path).begin(), entered_.at(path).end());
  for (const Entry& entry : entries) std::erase(inputs, entry.input);
  Names names;
  for (const std::string& name : options_.output_names) names.reserve(name);
  size_t named = 0;
  for (const Value input : inputs) {
    const std::string& name = input.data().name;
    const auto is_given = [&](const InputSpec& spec) { return spec.name == name; };
    if (live.contains(&input.node())) {
      names.unique(name);
    } else if (named < entries.size() && std::any_of(options_.inputs.begin(), options_.inputs.end(), is_given)) {
      entries[named++].name = name;
    }
  }
  std::erase_if(inputs, [&](Value input) { return !live.contains(&input.node()); });
  for (size_t i = 0; i < entries.size(); ++i) {
    entries[i].input.data().name = names.unique(entries[i].name);
    inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(i), entries[i].input);
  }
}

void Cut::finish(const Values& outputs) {
  Builder& builder = Builder::current();
  if (entered_.empty() || error_count() > before_.errors || std::count(outputs.begin(), outputs.end(), Value()) > 0)
    return;
  if (before_.errors > 0) builder.diagnostics() = {};
  builder.graph().main().outputs = outputs;
  read_sizes_from_new_inputs();
  const Nodes live = settle_checks(std::exchange(builder.graph().main().outputs, {}));
  const Node* last_layer = nullptr;
  for (const Node* node : live) {
    const bool is_earlier_layer = node->id < before_.nodes && has_trait(node->op, Trait::kLayer) &&
                                  node->inputs.size() > 1 && node->input(1).node().op == Op::kWeight;
    if (is_earlier_layer && (last_layer == nullptr || node->id > last_layer->id)) last_layer = node;
  }
  if (last_layer != nullptr) {
    throw Error(kBadCut, "the part also needs a result of this layer, which comes before the cut")
        .help("give --start-at a module that takes that result too, or start earlier")
        .at(*last_layer->location);
  }
  choose_inputs(live);
}

}  // namespace pt2onnx::interpret
