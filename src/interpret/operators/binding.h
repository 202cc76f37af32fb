#pragma once

// From the arguments of a call to those of a schema.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "interpret/values/item.h"
#include "lower/facts.h"
#include "program/schema.h"

namespace pt2onnx::interpret {

/// A call as the program spells it.
struct Call {
  std::string name;
  std::optional<std::string> overload = {};
  Items arguments = {};
  std::vector<std::string_view> keywords = {};  // One for each argument; empty for a positional one.
  /// What torch.export recorded about the results, flattened. Some may be null.
  std::vector<const RecordedType*> recorded = {};
};

/// A call with one argument for each of its schema's.
struct BoundCall {
  const Schema* schema = nullptr;
  Items arguments = {};

  /// The operator's name without `aten::`.
  std::string_view name() const;
  const lower::OperatorFacts& facts() const { return lower::facts_of(schema->name); }
  /// None if the schema has no such argument.
  const Item& operator[](std::string_view argument) const;
  void set(std::string_view argument, Item item);
  /// Whether the argument is there and known to be true.
  bool is_set(std::string_view argument) const;
};

/// Binds to the overload that the call names, or else to the first that fits, as TorchScript does.
BoundCall bind(const Call& call);
/// Respells a call in a TorchScript archive of this version as today's ATen has it.
void upgrade(Call& call, int64_t version);

}  // namespace pt2onnx::interpret
