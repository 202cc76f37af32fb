#include "interpret/operators/caller.h"

#include <algorithm>

#include "interpret/builtins/builtins.h"
#include "interpret/operators/modes.h"
#include "interpret/operators/nested.h"
#include "interpret/operators/ranks.h"
#include "interpret/operators/results.h"
#include "interpret/values/containers.h"
#include "lower/dispatch.h"
#include "lower/shape/splits.h"

namespace pt2onnx::interpret {
namespace {

[[noreturn]] void throw_unsupported(const std::string& name) {
  Error error(kUnsupportedOperator, "{} is not supported", name);
  if (!name.starts_with("aten::")) {
    throw std::move(error).help("register a lowering for this custom operator, or replace it with standard ones");
  }
  throw std::move(error).help(
      "write it with other operators (`pt2onnx ops` lists them), or register a lowering; a .pt2 may convert after "
      "run_decompositions()");
}

lower::Operands operands_of(const BoundCall& call) {
  lower::Operands operands;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Item& item = call.arguments[i];
    const SchemaArgument& declared = call.schema->arguments[i];
    operands.push_back(operand_of(item));
    if (!item.is(Item::Kind::kTensor)) continue;
    if (item.tensor().attended) refuse("nested tensors are only supported within nn.TransformerEncoder");
    const bool is_number = item.tensor().is_traced_number && !declared.is_written && call.facts().takes_traced_numbers;
    if (is_number || declared.type.base == SchemaType::Base::kScalar) operands.back() = operands.back().scalar();
  }
  return operands;
}

bool returns_tensors(const Schema* schema) {
  return schema != nullptr && !schema->results.empty() &&
         schema->results.front().type.base == SchemaType::Base::kTensor;
}

/// PyTorch up to 2.8 records an axis too many for an LSTM's states, and so wrong shapes for all that uses them.
bool is_misrecorded(const Call& call) {
  return call.name == "aten::lstm" && call.recorded.size() > 1 && call.recorded[1] != nullptr &&
         call.recorded[1]->sizes.size() == 4;
}

/// For int64 alone, PyTorch used to truncate the bounds and the step before it counted.
void truncate_range(const Schema& schema, lower::Operands& operands) {
  bool is_int64 = false;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].is_none()) continue;
    if (schema.arguments[i].is_out()) is_int64 = operands[i].value().dtype() == DType::kInt64;
    if (schema.arguments[i].name == "dtype") is_int64 = operands[i].scalar().to_dim() == c10_number(DType::kInt64);
  }
  for (size_t i = 0; is_int64 && i < operands.size(); ++i) {
    if (schema.arguments[i].type.base == SchemaType::Base::kScalar) operands[i] = operands[i].scalar().to_dim();
  }
}

bool has_lowering(const Schema& schema) { return lower::find_implementation(schema).has_value(); }

}  // namespace

Item OperatorCaller::operator()(Call call) {
  is_misrecorded_ |= is_misrecorded(call);
  if (is_misrecorded_) call.recorded.clear();
  const Doubt* inherited = settle_ranks(call);
  const Schema* named = call.overload ? find_schema(call.name, *call.overload) : nullptr;
  const bool may_be_builtin =
      !returns_tensors(named) || (!call.arguments.empty() && call.arguments[0].is(Item::Kind::kTensor));
  if (const Builtin builtin = may_be_builtin ? find_builtin(call.name, call.arguments) : nullptr) {
    Item result = builtin(Arguments(call.arguments));
    const bool is_recorded = result.is(Item::Kind::kNumber) && call.recorded.size() == 1 && call.recorded[0] != nullptr;
    return is_recorded ? sizes.conform(result.number(), *call.recorded[0]) : result;
  }
  // After a failure the first argument no longer tells whether a built-in operator is meant.
  if (!returns_tensors(named) && !call.arguments.empty() && is_builtin_name(call.name)) call.arguments[0].checked();
  if (call.overload ? named == nullptr : schemas_named(call.name).empty()) return call_without_schema(call);
  if (script_version_) upgrade(call, *script_version_);
  Item result = call_with_schema(call);
  if (inherited != nullptr && result.is(Item::Kind::kTensor)) result.tensor().rank_doubt = inherited;
  return result;
}

Item OperatorCaller::call_with_schema(const Call& call) {
  // This comes before any look at the arguments, so that an earlier failure does not hide an unsupported operator.
  if (call.overload) {
    const bool is_lowered = has_lowering(*find_schema(call.name, *call.overload));
    count(overload_name(call.name, *call.overload), is_lowered || is_hooked(call.name, *call.overload, false));
  } else if (const auto& overloads = schemas_named(call.name); !is_nested_operator(call.name)) {
    const auto is_supported = [&](const Schema& s) { return has_lowering(s) || is_hooked(s.name, s.overload, false); };
    if (std::none_of(overloads.begin(), overloads.end(), is_supported)) count(call.name, false);
  }
  BoundCall bound = bind(call);
  const Schema& schema = *bound.schema;
  if (std::optional<Item> nested = call_on_nested(bound)) return *nested;
  if (!call.overload) count(schema.full_name(), has_lowering(schema) || is_hooked(schema.name, schema.overload, false));

  const Item self = bound.arguments.empty() ? Item() : bound.arguments.front();
  const View* const first_view = self.is(Item::Kind::kTensor) ? self.tensor().view : nullptr;
  const auto with_doubt = [&](const Item& view) {
    if (const Doubt* doubt = first_view != nullptr ? squeeze_doubt(bound, first_view->type.shape, view) : nullptr) {
      view.tensor().rank_doubt = doubt;
    }
    return view;
  };
  address_storage(bound);
  size_t position = 0;
  const lower::Operand result = conform(lower(bound, call), call, position);
  apply_training_effects(bound);
  if (changes_view(bound)) {
    rebind(self.tensor(), view_result(bound, result).value().tensor().view);
    return with_doubt(self);
  }
  if (std::optional<Item> stored = store_result(bound, result)) return *stored;
  if (std::optional<Item> view = view_result(bound, result)) return with_doubt(*view);
  return with_doubt(fresh_result(bound, result, call.recorded));
}

Item OperatorCaller::call_without_schema(const Call& call) {
  const std::string overload = call.overload.value_or("");
  const std::string name = overload_name(call.name, overload);
  count(name, is_hooked(call.name, overload, false));
  OperatorCall hooked{call.name, overload, {call.keywords.begin(), call.keywords.end()}, {}, recorded_types(call)};
  for (const Item& argument : call.arguments) hooked.arguments.push_back(operand_of(argument));
  const std::optional<lower::Operand> result = hooks_->lower(hooked);
  if (!result) throw_unsupported(name);
  size_t position = 0;
  return item_of(conform(*result, call, position));
}

lower::Operand OperatorCaller::lower(const BoundCall& bound, const Call& call) {
  const Schema& schema = *bound.schema;
  const std::optional<lower::Implementation> implementation = lower::find_implementation(schema);
  const std::vector<ValueType> recorded = recorded_types(call);
  lower::Operands operands = operands_of(bound);
  if (autocast_dtype) autocast(bound, *autocast_dtype, call.recorded.empty() ? nullptr : call.recorded[0], operands);
  if (is_hooked(schema.name, schema.overload, implementation.has_value())) {
    OperatorCall hooked{schema.name, schema.overload, {}, operands, recorded, implementation.has_value()};
    for (const SchemaArgument& argument : schema.arguments) hooked.argument_names.push_back(argument.name);
    if (std::optional<lower::Operand> result = hooks_->lower(hooked)) return *result;
  }
  if (!implementation) throw_unsupported(schema.full_name());
  if (truncates_ranges && schema.name == "aten::arange") truncate_range(schema, operands);
  const lower::Operand result = dispatch(schema, *implementation, operands, recorded);
  const bool is_written =
      result.kind() == lower::Operand::Kind::kValue && !schema.results.empty() && schema.results[0].is_written;
  if (!is_written) return result;
  const Item& target = schema.arguments.back().is_out() ? bound.arguments.back() : bound.arguments.front();
  return cast(result.value(), target.tensor().dtype());
}

lower::Operand OperatorCaller::conform(const lower::Operand& result, const Call& call, size_t& position) {
  if (position >= call.recorded.size()) return result;
  const bool is_sequence = result.kind() == lower::Operand::Kind::kValue && result.value().is_sequence();
  if (is_sequence || result.kind() == lower::Operand::Kind::kList) {
    lower::Operands parts = is_sequence ? lower::Operands() : result.items();
    for (size_t i = 0; is_sequence && position + i < call.recorded.size(); ++i)
      parts.push_back(lower::sequence_item(result.value(), i));
    for (lower::Operand& part : parts) part = conform(part, call, position);
    return parts;
  }
  const RecordedType* recorded = call.recorded[position++];
  if (recorded == nullptr) return result;
  if (result.kind() == lower::Operand::Kind::kScalar) return sizes.conform(result.scalar(), *recorded);
  return result.kind() == lower::Operand::Kind::kValue ? sizes.conform(result.value(), *recorded) : result;
}

bool OperatorCaller::is_hooked(const std::string& name, const std::string& overload, bool has_lowering) const {
  return hooks_ != nullptr && hooks_->wants(name, overload, has_lowering);
}

void OperatorCaller::count(const std::string& name, bool is_supported) {
  OperatorUse& use = uses[name];
  ++use.count;
  use.is_supported = is_supported;
  if (!is_supported) throw_unsupported(name);
}

std::vector<ValueType> OperatorCaller::recorded_types(const Call& call) const {
  std::vector<ValueType> types;
  for (const RecordedType* recorded : call.recorded) types.push_back(recorded ? sizes.type_of(*recorded) : ValueType{});
  const bool has_any = std::any_of(call.recorded.begin(), call.recorded.end(), [](auto* r) { return r != nullptr; });
  return has_any ? types : std::vector<ValueType>();
}

}  // namespace pt2onnx::interpret
