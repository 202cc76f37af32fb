#include "interpret/boundary/outputs.h"

#include "graph/builder.h"
#include "interpret/boundary/inputs.h"
#include "interpret/builtins/builtins.h"
#include "interpret/control/pattern.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpret {
namespace {

using Kind = Item::Kind;

std::string inner_name(const std::string& outer, const std::string& part) {
  return outer.empty() ? part : outer + "_" + part;
}

[[noreturn]] void throw_unlike(const Item& choice) {
  const auto describe = [](const Item& item) {
    if (!item.is(Kind::kTensor)) return std::string(describe_kind(item));
    return fmt::format("{} of rank {}", item.tensor().dtype(), item.tensor().rank());
  };
  throw Error(kPathsDiffer, "a result is {} on one path and {} on another", describe(choice.items().front()),
              describe(choice.items().back()))
      .help("an ONNX output has one dtype and rank; return the same kind of value on all paths");
}

}  // namespace

void Outputs::add(const Item& result, const std::string& name) {
  try {
    return add_parts(result, name);
  } catch (const Poisoned&) {
    ensure(Builder::current().diagnostics().has_errors(), "a result failed, but nothing was reported");
  } catch (Error& error) {
    if (error.code().fault == Fault::kBadInput) throw;
    Builder::current().diagnostics().report(std::move(error));
  }
  outputs_.push_back({name, {}});
}

void Outputs::add_parts(const Item& result, const std::string& name) {
  const Nested nested;
  if (result.checked().is(Kind::kChoice)) throw_unlike(result);
  if (result.is(Kind::kNumber)) {
    outputs_.push_back({name, result.number().as(result.number().default_dtype())});
  } else if (result.is(Kind::kTensor)) {
    if (result.tensor().attended) refuse("a nested tensor cannot be an output");
    settle_rank(result);
    outputs_.push_back({name, read(result.tensor().view)});
  } else if (const Item* sequence = sequence_in(result)) {
    outputs_.push_back({name, sequence->cell().item.value()});
  } else if (result.is(Kind::kDict)) {
    const Items& entries = entries_of(result);
    for (size_t i = 0; i < entries.size(); i += 2) {
      add(entries[i + 1],
          inner_name(name, entries[i].is(Kind::kTensor) ? std::to_string(i / 2) : message_of(entries[i])));
    }
  } else if (result.is(Kind::kList) || result.is(Kind::kTuple)) {
    const Items items = items_of(result);
    for (size_t i = 0; i < items.size(); ++i) add(items[i], name.empty() ? "" : inner_name(name, std::to_string(i)));
  } else if (!result.is_none() && !result.is(Kind::kString)) {
    throw Error(kUnsupportedUse, "the model returns {}", describe_kind(result))
        .help("return tensors, or lists, tuples and dicts of them");
  }
}

Values Outputs::values() const {
  Values values;
  for (const Output& output : outputs_) values.push_back(output.value);
  return values;
}

void Outputs::emit(const std::vector<std::string>& given_names) const {
  Builder& builder = Builder::current();
  if (builder.diagnostics().has_errors()) return;
  if (outputs_.empty())
    throw Error(kUnsupportedUse, "the model returns no tensor or number").help("an ONNX model needs an output");
  if (given_names.size() > outputs_.size()) {
    throw Error(kBadArgument, "{} outputs are named, but the model has {}", given_names.size(), outputs_.size());
  }
  Names names;
  for (const Value input : builder.graph().main().inputs) names.reserve(input.data().name);
  for (const std::string& name : given_names) names.reserve(name);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::string own = outputs_[i].name.empty() ? fmt::format("output_{}", i) : outputs_[i].name;
    builder.add_output(i < given_names.size() && !given_names[i].empty() ? given_names[i] : names.unique(own),
                       outputs_[i].value);
  }
}

}  // namespace pt2onnx::interpret
