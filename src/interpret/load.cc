#include "interpret/builtins/builtins.h"
#include "interpret/builtins/numbers.h"
#include "interpret/evaluator.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpret {
namespace {

using DataKind = Data::Kind;

std::string child_path(const std::string& path, const std::string& name) {
  return path.empty() ? name : path + "." + name;
}

const Data& only_item(const Data& data) {
  if (data.items.size() != 1) throw Error(kBadFile, "the file is damaged: an instance of {} has no state", data.text);
  return *data.items.front();
}

}  // namespace

const Class& Evaluator::class_named(const std::string& name) const {
  if (program_.script) {
    if (const auto found = program_.script->classes.find(name); found != program_.script->classes.end())
      return found->second;
  }
  if (!name.starts_with("__torch__.torch.classes.")) {
    throw Error(kBadFile, "the file is damaged: it has no code for `{}`", name);
  }
  throw Error(kUnsupportedUse, "the model uses `{}`, which the file does not define", name)
      .help("classes that are implemented in C++ cannot be converted");
}

const Function* Evaluator::function_named(const std::string& name) const {
  if (!program_.script) return nullptr;
  const auto found = program_.script->functions.find(name);
  return found == program_.script->functions.end() ? nullptr : &found->second;
}

Item Evaluator::load_literal(const Data& data) {
  if (data.kind == DataKind::kTensor) {
    const SavedTensor& saved = *data.tensor;
    Tensor* tensor = tensors_.load(data, saved.name);
    tensor->is_traced_number =
        program_.script && saved.sizes.empty() &&
        (saved.dtype == DType::kFloat64 || saved.dtype == DType::kInt64 || saved.dtype == DType::kComplex128);
    return tensor;
  }
  if (data.kind < DataKind::kTensor) return plain_item(data);
  // Unlike attributes, a literal list is a new one each time.
  const Temporarily<decltype(loaded_)> scope(loaded_, {});
  return load(data, "");
}

Item Evaluator::load(const Data& data, const std::string& path) {
  if (data.kind < DataKind::kTensor) return plain_item(data);
  if (data.kind == DataKind::kTensor) return tensors_.load(data, data.tensor->name.empty() ? path : data.tensor->name);
  if (const auto found = loaded_.find(&data); found != loaded_.end()) return found->second;
  const Nested nested;
  if (data.kind == DataKind::kObject) return loaded_[&data] = load_object(data, path);
  if (data.kind == DataKind::kEnum) return enum_member(class_named(data.text), load(only_item(data), path));
  Items items;
  for (size_t i = 0; i < data.items.size(); ++i) {
    const std::string name = data.kind == DataKind::kDict && i % 2 == 1 ? message_of(items.back()) : std::to_string(i);
    items.push_back(load(*data.items[i], path.empty() ? "" : child_path(path, name)));
  }
  if (data.kind == DataKind::kDict && items.size() % 2 == 1)
    throw Error(kBadFile, "the file is damaged: a key has no value");
  if (data.kind == DataKind::kTuple) return loaded_[&data] = Item::tuple(std::move(items));
  return loaded_[&data] = data.kind == DataKind::kList ? new_list(std::move(items)) : new_dict(std::move(items));
}

Item Evaluator::load_object(const Data& data, const std::string& path) {
  const Data& state = only_item(data);
  // Lowerings take a packed weight as the state that it was saved as.
  if (data.text.starts_with("__torch__.torch.classes.")) return load(state, path);
  Object* object = heap().keep(Object{.type = &class_named(data.text), .path = path});
  if (object->type->methods.contains("__setstate__")) {
    call_method(object, "__setstate__", {load(state, child_path(path, "state"))});
    for (auto& [name, cell] : object->attributes) state_.watch_attribute(child_path(path, name), cell);
    return object;
  }
  for (size_t i = 0; state.kind == DataKind::kDict && i + 1 < state.items.size(); i += 2) {
    const std::string& name = state.items[i]->text;
    const Data& saved = *state.items[i + 1];
    Cell& cell = object->attributes[name];
    if (saved.kind < DataKind::kTensor && !program_.script->assigned_attributes.contains(name)) {
      cell.item = plain_item(saved);  // It cannot change.
      continue;
    }
    const std::string attribute_path = child_path(path, name);
    cell.item = load(saved, attribute_path);
    state_.watch_attribute(attribute_path, cell);
  }
  return object;
}

Item Evaluator::enum_member(const Class& type, const Item& value) {
  for (const auto& [name, member] : type.constants) {
    if (are_equal(evaluate(member), value).is(1)) return Item::tuple({Item::string(name), value}, &type);
  }
  throw Error(kInvalidModel, "{} has no member {}", type.name, message_of(value));
}

}  // namespace pt2onnx::interpret
