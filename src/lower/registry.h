#pragma once

// The table that the families of lowerings fill.

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "lower/lowering.h"
#include "program/schema.h"

namespace pt2onnx::lower {

struct Lowering {
  AdaptedFunction function;
  Promote promotion = Promote::kNone;
  std::vector<std::string> unpromoted = {};
  bool takes_complex = false;
  std::string limit = {};
  std::vector<OperatorFacts*> facts = {};  // Of each operator that it serves.
};

class LoweringTable {
 public:
  using Index = std::map<std::string, const Lowering*, std::less<>>;

  /// Every family's lowerings, registered on first use.
  static const LoweringTable& builtin();

  Lowering& add(std::string_view names, AdaptedFunction function);
  const Lowering* find(std::string_view full_name) const;
  const OperatorFacts& facts_of(std::string_view name) const;
  const Index& by_name() const { return by_name_; }
  /// A sentence for each lowering that was registered twice or does not fit its schema.
  std::vector<std::string> mistakes() const;

 private:
  std::deque<Lowering> lowerings_;
  Index by_name_;
  // These two are asked for every call. Their keys lie in `by_name_`.
  std::unordered_map<std::string_view, const Lowering*> hashed_;
  std::unordered_map<std::string_view, OperatorFacts> facts_;
  std::vector<std::string> repeated_;
};

/// `add.Tensor` as `aten::add.Tensor`. A name that has a namespace is unchanged.
std::string qualified_name(std::string_view name);

/// Why the lowering cannot serve the schema, or nothing if it can.
std::optional<std::string> signature_mismatch(const Lowering& lowering, const Schema& schema);

void register_families(Registry& registry);

}  // namespace pt2onnx::lower
