#include "interpret/boundary/state.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "interpret/boundary/inputs.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpreter {
namespace {

using Kind = Item::Kind;

Item contents_of(const Item& item) {
  if (item.is(Kind::kTensor)) return item.tensor().storage().item;
  return item.is(Kind::kList) || item.is(Kind::kDict) ? item.cell().item : Item();
}

/// Models also keep tables that they would compute again in the same way, and those are no state.
bool holds_computed_tensors(const Item& item) {
  std::vector<Tensor*> tensors;
  const Item contents = contents_of(item);
  if (contents.is(Kind::kFailed) || contents.is(Kind::kSequence) || contents.is(Kind::kChoice) ||
      item.is(Kind::kChoice))
    return true;
  collect_tensors(contents.is(Kind::kEntries) ? Item::tuple(contents.items()) : item, tensors);
  return std::any_of(tensors.begin(), tensors.end(), [](const Tensor* tensor) {
    return !tensor->storage().item.is(Kind::kValue) || tensor->storage().item.value().constant() == nullptr;
  });
}

Item state_input(const std::string& name, const Item& saved, const std::set<int64_t>& dynamic_axes) {
  Builder& builder = Builder::current();
  if (saved.is(Kind::kNumber)) return Scalar::item(builder.add_input(name, {saved.number().default_dtype()}));
  ValueType type = saved.tensor().view->type;
  for (const int64_t axis : dynamic_axes) type.shape[axis] = builder.input_symbol(axis_name(name, axis));
  const Value input = builder.add_input(name, type);
  if (!dynamic_axes.empty()) return new_contiguous_tensor(input);
  write(saved.tensor().view, input);
  return saved;
}

void warn_of_dropped(const std::vector<std::string>& names, bool could_be_passed) {
  constexpr size_t kMostNamed = 3;
  std::string listed;
  for (size_t i = 0; i < std::min(names.size(), kMostNamed); ++i)
    listed += fmt::format("{}`{}`", i > 0 ? ", " : "", names[i]);
  if (names.size() > kMostNamed) listed += fmt::format(" and {} more", names.size() - kMostNamed);
  warn(Error(kDroppedChange, "the model changes {}, but the file keeps no change from one run to the next", listed)
           .help("{}", could_be_passed ? "pass --state-as-io to make each an input and an output"
                                       : "keep state in a tensor or a number whose dtype and rank never change"));
}

}  // namespace

bool State::Watched::is_changed() const {
  if (final().is_identical(initial) && contents_of(initial).is_identical(contents)) return false;
  return initial.is(Kind::kTensor) || initial.is(Kind::kNumber) || holds_computed_tensors(final());
}

bool State::Watched::can_be_passed() const {
  const Item& last = final();
  if (last.kind() != initial.kind()) return false;
  if (last.is(Kind::kNumber)) return last.number().kind() == initial.number().kind();
  return last.is(Kind::kTensor) && last.tensor().dtype() == initial.tensor().dtype() &&
         last.tensor().rank() == initial.tensor().rank();
}

void State::watch(Watched watched, const std::string& key) {
  if (watched.initial.is(Kind::kTensor)) {
    tensors_.emplace(key, &watched.initial.tensor());
    if (!views_.insert(watched.initial.tensor().view).second) return;
  }
  watched.contents = contents_of(watched.initial);
  watched_.push_back(std::move(watched));
}

void State::watch_input(const std::string& name, const std::string& parameter, Tensor* tensor) {
  watch({.name = name, .is_input = true, .initial = tensor}, parameter);
}

void State::watch_attribute(const std::string& name, Cell& cell) {
  if (cell.item.is(Kind::kObject)) return;
  const bool is_repeat = tensors_.contains(name);
  if (const auto input = inputs_.find(name); input != inputs_.end() && !is_repeat)
    cell.item = state_input(name, cell.item, input->second);
  watch({.name = name, .initial = cell.item, .holder = &cell}, name);
}

void State::update(const std::string& name, Value value) {
  const auto found = tensors_.find(name);
  if (found == tensors_.end())
    throw Error(kBadFile, "the file is damaged: it changes `{}`, which it does not have", name);
  const Tensor& target = *found->second;
  write(target.view, expand(cast(value, target.dtype()), target.shape()));
}

bool State::extend(StateInputs& inputs) const {
  const StateInputs before = inputs;
  for (const Watched& watched : watched_) {
    if (watched.is_input || !watched.is_changed() || !watched.can_be_passed()) continue;
    std::set<int64_t>& axes = inputs[watched.name];
    for (int64_t axis = 0; watched.initial.is(Kind::kTensor) && axis < watched.initial.tensor().rank(); ++axis) {
      if (watched.final().tensor().shape()[axis] != watched.initial.tensor().shape()[axis]) axes.insert(axis);
    }
  }
  return inputs != before;
}

std::vector<std::pair<std::string, Item>> State::finish(bool as_outputs) const {
  std::vector<std::pair<std::string, Item>> outputs;
  std::vector<std::string> dropped;
  for (const Watched& watched : watched_) {
    if (!watched.is_changed() && (watched.is_input || !inputs_.contains(watched.name))) continue;
    if (as_outputs && watched.can_be_passed()) {
      outputs.emplace_back(watched.name + "_out", watched.final());
    } else {
      dropped.push_back(watched.name);
    }
  }
  if (!dropped.empty()) warn_of_dropped(dropped, !as_outputs);
  return outputs;
}

}  // namespace pt2onnx::interpreter
