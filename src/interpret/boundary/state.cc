#include "interpret/boundary/state.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "interpret/boundary/dependence.h"
#include "interpret/boundary/inputs.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpret {
namespace {

using Kind = Item::Kind;

Item contents_of(const Item& item) {
  if (item.is(Kind::kTensor)) return item.tensor().storage().item;
  return item.is(Kind::kList) || item.is(Kind::kDict) ? item.cell().item : Item();
}

/// Models also keep tables that they would compute again in the same way, or from sizes alone. Those are no state.
bool holds_data(const Item& item) {
  const Item contents = contents_of(item);
  if (contents.is(Kind::kFailed) || contents.is(Kind::kSequence) || contents.is(Kind::kChoice)) return true;
  if (item.is(Kind::kChoice)) return std::any_of(item.items().begin(), item.items().end(), holds_data);
  std::vector<Tensor*> tensors;
  collect_tensors(contents.is(Kind::kEntries) ? Item::tuple(contents.items()) : item, tensors);
  Dependence sources(false);
  for (const Tensor* tensor : tensors) {
    if (!tensor->storage().item.is(Kind::kValue)) return true;
    sources.add(tensor->storage().item.value());
  }
  const Values& inputs = Builder::current().graph().main().inputs;
  return std::any_of(inputs.begin(), inputs.end(), [&](Value input) { return sources.has(input); });
}

Value state_input(const std::string& name, const Ints& sizes, Item& item) {
  Builder& builder = Builder::current();
  if (item.is(Kind::kNumber)) {
    const Value input = builder.add_input(name, {item.number().default_dtype()});
    item = Scalar::item(input);
    return input;
  }
  ValueType type{item.tensor().dtype()};
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    type.shape.push_back(sizes[axis] == StatePlan::kDynamic ? builder.input_symbol(axis_name(name, axis))
                                                            : sizes[axis]);
  }
  const Value input = builder.add_input(name, type);
  if (type.shape == item.tensor().shape()) {
    write(item.tensor().view, input);
  } else {
    item = new_contiguous_tensor(input);
  }
  return input;
}

/// The tensor of the highest rank, among those that an attribute may hold in the end.
const Item& fullest(const Item& item) {
  if (!item.is(Kind::kChoice)) return item;
  const auto rank = [](const Item& one) { return one.is(Kind::kTensor) ? one.tensor().rank() : INT64_MAX; };
  return *std::max_element(item.items().begin(), item.items().end(),
                           [&](const Item& a, const Item& b) { return rank(a) < rank(b); });
}

Value value_in(const Item& item) {
  return item.is(Kind::kNumber) ? item.number().as(item.number().default_dtype()) : read(item.tensor().view);
}

std::string listed(const std::vector<std::string>& names) {
  constexpr size_t kMostNamed = 3;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kMostNamed); ++i)
    text += fmt::format("{}`{}`", i > 0 ? ", " : "", names[i]);
  return names.size() > kMostNamed ? text + fmt::format(" and {} more", names.size() - kMostNamed) : text;
}

}  // namespace

bool State::Watched::is_changed() const {
  if (final().is_identical(initial) && contents_of(initial).is_identical(contents)) return false;
  return initial.is(Kind::kTensor) || initial.is(Kind::kNumber) || holds_data(final());
}

bool State::Watched::is_placeholder() const {
  return !is_input && initial.is(Kind::kTensor) && initial.tensor().shape() == Shape{0};
}

bool State::Watched::can_be_passed() const {
  const Item& last = is_placeholder() ? fullest(final()) : final();
  if (last.kind() != initial.kind()) return false;
  if (last.is(Kind::kNumber)) return last.number().kind() == initial.number().kind();
  return last.is(Kind::kTensor) && last.tensor().dtype() == initial.tensor().dtype() &&
         (last.tensor().rank() == initial.tensor().rank() || (is_placeholder() && last.tensor().rank() > 0));
}

void State::watch(Watched watched, const std::string& key) {
  if (watched.initial.is(Kind::kTensor)) {
    tensors_.emplace(key, &watched.initial.tensor());
    if (!views_.insert(watched.initial.tensor().view).second) return;
  }
  watched.contents = contents_of(watched.initial);
  Watched& kept = watched_.emplace_back(std::move(watched));
  if (kept.holder != nullptr) by_holder_[kept.holder] = &kept;
}

void State::watch_input(const std::string& name, const std::string& parameter, Tensor* tensor) {
  watch({.name = name, .is_input = true, .initial = tensor}, parameter);
}

void State::watch_attribute(const std::string& name, Cell& cell) {
  if (cell.item.is(Kind::kObject)) return;
  const bool is_repeat = tensors_.contains(name);
  const auto planned = plan_.inputs.find(name);
  const Value input =
      planned != plan_.inputs.end() && !is_repeat ? state_input(name, planned->second, cell.item) : Value();
  watch({.name = name, .initial = cell.item, .holder = &cell, .input = input}, name);
}

void State::note_read(const Cell& cell) {
  const auto found = by_holder_.find(&cell);
  if (found == by_holder_.end()) return;
  found->second->is_read |= cell.item.is(Kind::kChoice) || cell.item.is_identical(found->second->initial);
}

void State::assign(const std::string& name, const Item& item) {
  const auto found =
      std::find_if(watched_.begin(), watched_.end(), [&](const Watched& w) { return w.name == name && !w.is_input; });
  ensure(found != watched_.end(), "`{}` is assigned to, but is no attribute", name);
  found->holder->item = item;
}

void State::update(const std::string& name, Value value) {
  const auto found = tensors_.find(name);
  if (found == tensors_.end())
    throw Error(kBadFile, "the file is damaged: it changes `{}`, which it does not have", name);
  const Tensor& target = *found->second;
  write(target.view, expand(cast(value, target.dtype()), target.shape()));
}

StatePlan State::with_all_changes() const {
  StatePlan plan = plan_;
  for (const Watched& watched : watched_) {
    if (watched.is_input || !watched.is_changed() || !watched.can_be_passed()) continue;
    if (!as_io_ && !watched.is_read) continue;
    Ints& sizes = plan.inputs[watched.name];
    if (!watched.initial.is(Kind::kTensor)) continue;
    const Shape& last = fullest(watched.final()).tensor().shape();
    const Shape first =
        watched.is_placeholder() ? with_size(last, 0, Dim::unknown()) : watched.initial.tensor().shape();
    sizes.resize(last.size());
    for (size_t axis = 0; axis < last.size(); ++axis) {
      sizes[axis] = first[axis] == last[axis] && last[axis].is_static() ? last[axis].value() : StatePlan::kDynamic;
    }
  }
  return plan;
}

StatePlan State::with_reaching_changes(const Values& results) const {
  Dependence needed(true);
  for (const Value result : results) needed.add(result);
  // The graph is thrown away in any case, and what decides whether it stops is needed too.
  const bool has_checks = !finish_checks().empty() && Builder::current().options().checks;
  if (has_checks) needed.add(Builder::current().graph().main().outputs.front());
  StatePlan plan{.is_final = true};
  for (bool is_growing = true; is_growing;) {
    is_growing = false;
    for (const Watched& watched : watched_) {
      if (!watched.input || !needed.has(watched.input) || plan.inputs.contains(watched.name)) continue;
      plan.inputs[watched.name] = plan_.inputs.at(watched.name);
      if (watched.can_be_passed()) needed.add(value_in(watched.final()));
      is_growing = true;
    }
  }
  return plan;
}

std::optional<StatePlan> State::revised_plan(const Values& results) const {
  if (as_io_ == false || plan_.is_final) return std::nullopt;
  StatePlan plan = with_all_changes();
  if (plan.inputs != plan_.inputs) return plan;
  return as_io_ || plan.inputs.empty() ? std::nullopt : std::optional(with_reaching_changes(results));
}

std::vector<std::pair<std::string, Item>> State::finish() const {
  std::vector<std::pair<std::string, Item>> outputs;
  std::vector<std::string> dropped;
  std::vector<std::string> unpassable;
  for (const Watched& watched : watched_) {
    if (!watched.input && !watched.is_changed()) continue;
    if (as_io_ == false || (watched.is_input && (!as_io_ || !watched.can_be_passed()))) {
      dropped.push_back(watched.name);
    } else if (!watched.can_be_passed()) {
      if (watched.is_read) unpassable.push_back(watched.name);
    } else if (watched.input || watched.is_input) {
      outputs.emplace_back(watched.name + "_out", watched.final());
    }
  }
  if (!unpassable.empty()) {
    throw Error(kUnpassableState, "the model reads and changes {}, which cannot be passed in and out",
                listed(unpassable))
        .help(
            "keep state in a tensor or a number whose dtype and rank never change, or that starts as torch.zeros(0)\n"
            "--drop-state writes a file in which every run is the model's first");
  }
  if (!dropped.empty()) {
    warn(Error(kDroppedChange, "the model changes {}, and the file does not give out the new values", listed(dropped))
             .help("--state-as-io makes each an output"));
  }
  return outputs;
}

}  // namespace pt2onnx::interpret
