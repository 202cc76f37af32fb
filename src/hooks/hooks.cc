#include "hooks/hooks.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/checks/checks.h"
#include "hooks/fragment.h"
#include "hooks/single_node.h"
#include "lower/dispatch.h"
#include "program/deferred_location.h"
#include "program/schema.h"

namespace pt2onnx::hooks {
namespace {

constexpr Code kAssumedType{"assumed-type"};

std::optional<lower::Operand> builtin_result(const interpret::OperatorCall& call) {
  const Schema* schema = find_schema(call.name, call.overload);
  const std::optional<lower::Implementation> implementation =
      schema ? lower::find_implementation(*schema) : std::nullopt;
  if (!implementation) return std::nullopt;
  try {
    return dispatch(*schema, *implementation, call.arguments, call.recorded_results);
  } catch (const Error&) {
    return std::nullopt;  // Only its type or its value was of interest.
  }
}

void collect_types(const lower::Operand& operand, std::vector<ValueType>& types) {
  if (operand.kind() == lower::Operand::Kind::kValue) types.push_back(operand.value().type());
  if (operand.kind() != lower::Operand::Kind::kList) return;
  for (const lower::Operand& item : operand.items()) collect_types(item, types);
}

/// The types of a call's results, from the first source that knows them. Found when first needed.
class ResultTypes {
 public:
  ResultTypes(const interpret::OperatorCall& call, const CallSite& site, const CustomOptions& options)
      : call_(call), site_(site), options_(options) {}

  const std::vector<ValueType>& known() {
    if (known_) return *known_;
    const std::vector<ValueType>& recorded = call_.recorded_results;
    const auto has_sizes = [](const ValueType& type) {
      return std::none_of(type.shape.begin(), type.shape.end(), [](Dim size) { return size.is_unknown(); });
    };
    if (!recorded.empty() && std::all_of(recorded.begin(), recorded.end(), has_sizes)) return *(known_ = recorded);
    known_.emplace();
    if (const auto builtin = builtin_result(call_)) collect_types(*builtin, *known_);
    if (known_->empty() && options_.find_result_types) {
      for (const auto& type : options_.find_result_types(site_.call())) known_->push_back(site_.resolve(type));
    }
    if (!recorded.empty() && known_->size() != recorded.size()) known_ = recorded;
    return *known_;
  }

  ValueType at(size_t index) {
    if (index < known().size()) return known()[index];
    guessed_.push_back(index);
    return assumed();
  }

  /// A runtime holds a result to its declared dtype, but not to its rank, from which our axes count.
  void check_guessed_ranks(const Values& results) const {
    const auto ask = [](const char* type, Value x, const Shape& shape) {  // The builder would answer from the guess.
      return Builder::current().emit_custom("", type, {x}, {}, {{DType::kInt64, shape}}).front();
    };
    for (const size_t index : guessed_) {
      const Value rank = ask("Size", ask("Shape", results.at(index), {Dim::unknown()}), {});
      const Dim symbol = Builder::current().input_symbol("the result's rank");
      Builder::current().define_symbol(symbol, rank);
      check(Condition::equal(symbol, results.at(index).rank()));
    }
  }

 private:
  ValueType assumed() const {
    std::vector<ValueType> inputs;
    collect_types(call_.arguments, inputs);
    const auto unknown = [&](Code code, std::string_view consequence) {
      return Error(code, "TorchScript does not record the type of what `{}` returns{}", call_.name, consequence)
          .help("convert a .pt2, or export from Python, where PyTorch can be asked");
    };
    if (inputs.empty()) throw unknown(kBadLowering, "");
    Builder& builder = Builder::current();
    builder.diagnostics().warn(
        unknown(kAssumedType, "; the file runs only if it has the dtype and rank of its first tensor")
            .at(*builder.location()));
    return {inputs[0].dtype, Shape(inputs[0].shape.size(), Dim::unknown())};
  }

  const interpret::OperatorCall& call_;
  const CallSite& site_;
  const CustomOptions& options_;
  std::optional<std::vector<ValueType>> known_;
  std::vector<size_t> guessed_;
};

custom::Fragment run_lowering(const custom::Lowering& lowering, const custom::Call& call) {
  try {
    return lowering.lower(call);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(kBadLowering, "the custom lowering of `{}` failed: {}", call.name, error.what());
  }
}

void check_results(const Values& results, const interpret::OperatorCall& call) {
  Values present;
  std::copy_if(results.begin(), results.end(), std::back_inserter(present), [](Value value) { return bool(value); });
  const std::vector<ValueType>& recorded = call.recorded_results;
  if (present.empty() ||
      (!recorded.empty() && present.size() != recorded.size() && results.size() != recorded.size())) {
    throw Error(kBadLowering, "the custom lowering of `{}` gives {} results, where the model has {}", call.name,
                present.size(), recorded.empty() ? "some" : std::to_string(recorded.size()));
  }
  const Values& compared = results.size() == recorded.size() ? results : present;
  for (size_t i = 0; i < recorded.size(); ++i) {
    const Value value = compared[i];
    const auto may_equal = [](Dim a, Dim b) { return a.is_unknown() || b.is_unknown() || !known_ne(a, b); };
    if (!value || (value.dtype() == recorded[i].dtype &&
                   std::equal(value.shape().begin(), value.shape().end(), recorded[i].shape.begin(),
                              recorded[i].shape.end(), may_equal))) {
      continue;
    }
    throw Error(kBadLowering, "the custom lowering of `{}` gives {}, where PyTorch gives {}", call.name, value.type(),
                recorded[i]);
  }
}

void add_outputs(const custom::Argument& argument, const CallSite& site) {
  if (argument.kind == custom::Argument::Kind::kList) {
    for (const custom::Argument& item : argument.items) add_outputs(item, site);
  } else if (argument.type && !argument.literal) {
    Builder::current().add_output(argument.value, site.value_named(argument.value));
  }
}

}  // namespace

const custom::Lowering* CustomHooks::find_lowering(const std::string& name, const std::string& overload) const {
  const std::string exact = overload_name(name, overload.empty() ? "default" : overload);
  const auto rank = [&](const custom::Lowering& lowering) {
    return std::pair(lowering.since_opset, lowering.name == exact);
  };
  const custom::Lowering* best = nullptr;
  for (const custom::Lowering& lowering : options_.lowerings) {
    if (lowering.since_opset > opset_ || (lowering.name != name && lowering.name != exact)) continue;
    if (best == nullptr || rank(lowering) >= rank(*best)) best = &lowering;
  }
  return best;
}

bool CustomHooks::falls_back(const std::string& name, const std::string& overload, bool has_builtin_lowering) const {
  if (options_.aten_fallback == custom::AtenFallback::kNever) return false;
  // Their decompositions are slower in a runtime that has ATen.
  if (!has_builtin_lowering || name == "aten::layer_norm" || name == "aten::conv_tbc") return true;
  if (options_.aten_fallback != custom::AtenFallback::kAll) return false;
  const Schema* schema = find_schema(name, overload);
  const auto is_tensor = [](const SchemaArgument& result) { return result.type.base == SchemaType::Base::kTensor; };
  return schema && !schema->results.empty() && std::all_of(schema->results.begin(), schema->results.end(), is_tensor);
}

bool CustomHooks::wants(const std::string& name, const std::string& overload, bool has_builtin_lowering) {
  return options_.watched || find_lowering(name, overload) || falls_back(name, overload, has_builtin_lowering);
}

/// Names all arguments where that is possible, and spells out a number that stands for an `int[2]`.
interpret::OperatorCall CustomHooks::completed(interpret::OperatorCall call) const {
  if (const Schema* schema = find_schema(call.name, call.overload)) {
    for (size_t i = 0; i < std::min(call.arguments.size(), schema->arguments.size()); ++i) {
      const int64_t repeat = schema->arguments[i].type.repeat;
      lower::Operand& argument = call.arguments[i];
      if (repeat > 0 && argument.kind() == lower::Operand::Kind::kScalar) argument = lower::Operands(repeat, argument);
    }
  } else if (options_.find_parameter_names) {
    const std::vector<std::string> names = options_.find_parameter_names(call.name);
    call.argument_names.resize(call.arguments.size());
    for (size_t i = 0; i < std::min(names.size(), call.arguments.size()); ++i) {
      if (call.argument_names[i].empty()) call.argument_names[i] = names[i];
    }
  }
  return call;
}

std::optional<lower::Operand> CustomHooks::lower(const interpret::OperatorCall& given) {
  const interpret::OperatorCall call = completed(given);
  std::optional<lower::Operand> replaced = replace(call);
  if (options_.watched) watch(call, replaced);
  return replaced;
}

std::optional<lower::Operand> CustomHooks::replace(const interpret::OperatorCall& call) const {
  const custom::Lowering* lowering = find_lowering(call.name, call.overload);
  if (!lowering && !falls_back(call.name, call.overload, call.has_builtin_lowering)) return std::nullopt;
  const Schema* schema = find_schema(call.name, call.overload);
  const CallSite site(call, opset_);
  ResultTypes types(call, site, options_);
  const auto result_count = [&] { return std::max(types.known().size(), schema ? schema->results.size() : 1); };
  const custom::Fragment fragment =
      lowering ? run_lowering(*lowering, site.call()) : aten_node(site.call(), result_count());
  const Values results = build_fragment(fragment, site, [&](size_t index) { return types.at(index); });
  check_results(results, call);
  types.check_guessed_ranks(results);
  const bool is_list = fragment.returns_list || (schema && !schema->results.empty() && schema->results[0].type.is_list);
  return results.size() == 1 && !is_list ? lower::Operand(results[0]) : lower::Operand(results);
}

void CustomHooks::watch(const interpret::OperatorCall& call, const std::optional<lower::Operand>& replaced) const {
  Builder& builder = Builder::current();
  if (builder.block() != &builder.graph().main()) return;
  // Equal nodes are shared, so this finds the very values that the interpreter is about to get.
  const std::optional<lower::Operand> result = replaced ? replaced : builtin_result(call);
  if (!result || result->is_none()) return;
  std::optional<CallSite> site;
  WatchedCall watched{.location = resolved_location(*builder.location()), .is_custom = replaced.has_value()};
  try {
    watched.result =
        site.emplace(call, opset_, fmt::format("watch{}", options_.watched->size())).describe(*result, "=");
  } catch (const Error&) {
    return;  // Quantized tensors and sequences cannot be handed back to PyTorch.
  }
  watched.call = site->call();
  for (const custom::Argument& argument : watched.call.arguments) add_outputs(argument, *site);
  add_outputs(watched.result, *site);
  options_.watched->push_back(std::move(watched));
}

}  // namespace pt2onnx::hooks
