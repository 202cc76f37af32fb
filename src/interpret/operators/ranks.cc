#include "interpret/operators/ranks.h"

#include <algorithm>
#include <set>

#include "graph/builder.h"
#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

bool is_doubted(const Item& item) { return item.is(Item::Kind::kTensor) && item.tensor().rank_doubt != nullptr; }

/// Whether the result is the same whichever axes of size 1 the first argument has.
bool ignores_rank(const Call& call) {
  static const std::set<std::string_view> kAlways = {"aten::numel",   "aten::sym_numel",  "aten::ravel",  "aten::item",
                                                     "aten::view_as", "aten::reshape_as", "aten::reshape"};
  static const std::set<std::string_view> kWithoutAxes = {"aten::sum", "aten::mean", "aten::prod", "aten::max",
                                                          "aten::min", "aten::any",  "aten::all",  "aten::flatten"};
  const Items& arguments = call.arguments;
  if (call.name == "aten::view") return arguments.size() == 2 && arguments[1].is(Item::Kind::kList);
  const auto is_none = [](const Item& item) { return item.is_none(); };
  return kAlways.contains(call.name) ||
         (kWithoutAxes.contains(call.name) && std::all_of(arguments.begin() + 1, arguments.end(), is_none));
}

/// Whether it works element by element on its first argument and on scalars.
bool keeps_rank(const Call& call) {
  const std::vector<Schema>& overloads = schemas_named(call.name);
  const auto is_pointwise = [](const Schema& schema) { return schema.is_pointwise; };
  const auto is_number = [](const Item& item) { return !item.is(Item::Kind::kTensor) && !item.is(Item::Kind::kList); };
  return std::any_of(overloads.begin(), overloads.end(), is_pointwise) && call.name != "aten::max" &&
         call.name != "aten::min" && std::all_of(call.arguments.begin() + 1, call.arguments.end(), is_number);
}

}  // namespace

const Doubt* settle_ranks(const Call& call) {
  const Items& arguments = call.arguments;
  const bool is_first_doubted = !arguments.empty() && is_doubted(arguments.front());
  const bool is_inherited = is_first_doubted && keeps_rank(call);
  const bool spares_first = is_inherited || (is_first_doubted && ignores_rank(call));
  std::for_each(arguments.begin() + (spares_first ? 1 : 0), arguments.end(), settle_rank);
  return is_inherited ? arguments.front().tensor().rank_doubt : nullptr;
}

const Doubt* squeeze_doubt(const BoundCall& call, const Shape& argument, const Item& result) {
  if (!call.schema->name.starts_with("aten::squeeze") || argument.empty()) return nullptr;
  const Item& named = call["dim"];
  const int64_t rank = std::ssize(argument);
  const Ints axes = named.is_none() ? iota(0, rank) : wrap_axes(unpacked<Ints>(operand_of(named)), rank);
  const Shape& kept = result.tensor().shape();
  Condition has_no_ones;
  for (const int64_t axis : axes) {
    const bool is_kept = std::find(kept.begin(), kept.end(), argument[axis]) != kept.end();
    if (is_kept && argument[axis] != 1) has_no_ones = has_no_ones && !Condition::equal(argument[axis], 1);
  }
  if (has_no_ones.is(true)) return nullptr;
  return heap().keep(Doubt{[has_no_ones] { return has_no_ones; }, *Builder::current().location()});
}

}  // namespace pt2onnx::interpret
