#include "interpret/operators/binding.h"

#include <algorithm>

#include "interpret/values/containers.h"
#include "interpret/values/saved.h"
#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {
namespace {

using Base = SchemaType::Base;
using Kind = Item::Kind;

/// TorchScript looks for an overload that needs no conversions before it allows any.
enum class Match : uint8_t { kExact, kConverting, kUnchecked };

bool number_fits(Scalar::Kind kind, Base base, bool converts) {
  switch (base) {
    case Base::kScalar:
      return true;
    case Base::kInt:
    case Base::kDType:
      return kind == Scalar::Kind::kInt || (converts && kind == Scalar::Kind::kBool);
    case Base::kFloat:
      return kind == Scalar::Kind::kFloat || (converts && kind == Scalar::Kind::kInt);
    case Base::kBool:
      return kind == Scalar::Kind::kBool || (converts && kind == Scalar::Kind::kInt);
    case Base::kComplex:
      return kind == Scalar::Kind::kComplex;
    default:
      return false;
  }
}

bool item_fits(const Item& item, Base base, bool converts) {
  if (base == Base::kAny) return true;
  switch (item.checked().kind()) {
    case Kind::kNumber:
      return number_fits(item.number().kind(), base, converts);
    case Kind::kTensor:
      return base == Base::kTensor ||
             (converts && (base == Base::kScalar || base == Base::kInt || base == Base::kFloat));
    case Kind::kString:
      return base == Base::kString || base == Base::kDevice;
    default:
      return base == Base::kObject && !item.is_none();
  }
}

bool fits(const Item& item, const SchemaType& type, bool converts) {
  if (item.is_none()) return type.is_optional;
  if (!type.is_list) return item_fits(item, type.base, converts);
  if (const Item* sequence = sequence_in(item)) {
    return type.base == Base::kAny || sequence->holds_numbers() != (type.base == Base::kTensor);
  }
  if (!item.is(Kind::kList) && !item.is(Kind::kTuple)) return type.repeat > 0 && item_fits(item, type.base, converts);
  const Items items = items_of(item);
  return std::all_of(items.begin(), items.end(), [&](const Item& part) {
    return part.is_none() ? type.has_optional_items : item_fits(part, type.base, converts);
  });
}

std::optional<BoundCall> bind_to(const Schema& schema, const Call& call, Match match) {
  Items bound(schema.arguments.size(), Item(Kind::kUnset));
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const bool is_positional = call.keywords[i].empty();
    const size_t position = is_positional ? i : schema.index_of(call.keywords[i]).value_or(bound.size());
    if (position >= bound.size() || !bound[position].is(Kind::kUnset)) return std::nullopt;
    const SchemaArgument& argument = schema.arguments[position];
    if (match != Match::kUnchecked) {
      if (is_positional && argument.is_keyword_only) return std::nullopt;
      if (!fits(call.arguments[i], argument.type, match == Match::kConverting)) return std::nullopt;
    }
    bound[position] = call.arguments[i].checked();
  }
  for (size_t i = 0; i < bound.size(); ++i) {
    if (!bound[i].is(Kind::kUnset)) continue;
    if (!schema.arguments[i].default_value) return std::nullopt;
    bound[i] = plain_item(*schema.arguments[i].default_value);
  }
  return BoundCall{&schema, std::move(bound)};
}

bool is_fractional(const Item& item) {
  if (item.is(Kind::kTensor)) return item.tensor().dtype() > DType::kInt64;
  return item.is(Kind::kNumber) && item.number().kind() > Scalar::Kind::kInt;
}

void set_keyword(Call& call, std::string_view keyword, Item item) {
  const auto found = std::find(call.keywords.begin(), call.keywords.end(), keyword);
  if (found == call.keywords.end()) {
    call.keywords.push_back(keyword);
    call.arguments.push_back(std::move(item));
  } else if (Item& given = call.arguments[found - call.keywords.begin()]; given.is_none()) {
    given = std::move(item);
  }
}

}  // namespace

std::string_view BoundCall::name() const {
  constexpr std::string_view kAten = "aten::";
  return std::string_view(schema->name).substr(schema->name.starts_with(kAten) ? kAten.size() : 0);
}

const Item& BoundCall::operator[](std::string_view argument) const {
  static const Item kNone;
  const std::optional<size_t> position = schema->index_of(argument);
  return position ? arguments[*position] : kNone;
}

void BoundCall::set(std::string_view argument, Item item) {
  arguments[schema->index_of(argument).value()] = std::move(item);
}

bool BoundCall::is_set(std::string_view argument) const {
  const Item& item = (*this)[argument];
  return item.is(Kind::kNumber) && item.number().is_known() && item.number().to_bool();
}

BoundCall bind(const Call& call) {
  if (call.overload) {
    if (auto bound = bind_to(*find_schema(call.name, *call.overload), call, Match::kUnchecked)) return *bound;
  } else {
    for (const Match match : {Match::kExact, Match::kConverting}) {
      for (const Schema& schema : schemas_named(call.name)) {
        if (auto bound = bind_to(schema, call, match)) return *bound;
      }
    }
  }
  std::string given;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const std::string_view keyword = call.keywords[i];
    given += fmt::format("{}{}{}{}", i > 0 ? ", " : "", keyword, keyword.empty() ? "" : "=",
                         describe_kind(call.arguments[i]));
  }
  throw Error(kUnsupportedUse, "no known form of {} takes these arguments: {}", call.name, given)
      .help("if the file is from a very old or very new PyTorch, save it again with another version");
}

void upgrade(Call& call, int64_t version) {
  constexpr int64_t kOldSteps = 100;
  const Items& given = call.arguments;
  if (call.name == "prim::abs") call.name = "aten::abs";
  if (call.name == "prim::data") call.name = "aten::detach";
  if (version < 4 && (call.name == "aten::div" || call.name == "aten::div_")) {
    if (given.size() >= 2 && !is_fractional(given[0]) && !is_fractional(given[1])) {
      set_keyword(call, "rounding_mode", Item::string("trunc"));
    }
  } else if (version < 5 && call.name == "aten::full") {
    const bool has_out = std::count(call.keywords.begin(), call.keywords.end(), "out") > 0;
    if (!has_out) set_keyword(call, "dtype", c10_number(DType::kFloat32));
  } else if ((version < 8 && call.name == "aten::linspace") || (version < 9 && call.name == "aten::logspace")) {
    if (given.size() < 3 || !call.keywords[2].empty()) {
      set_keyword(call, "steps", kOldSteps);
    } else if (given[2].is_none()) {
      call.arguments[2] = kOldSteps;
    }
  }
}

}  // namespace pt2onnx::interpret
