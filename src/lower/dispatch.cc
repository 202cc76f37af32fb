#include "lower/dispatch.h"

#include <algorithm>
#include <utility>

#include "lower/promotion.h"
#include "lower/quantized/ordinary.h"

namespace pt2onnx::lower {
namespace {

using Arguments = std::vector<const SchemaArgument*>;

thread_local const std::vector<ValueType>* current_recorded_results = nullptr;

class RecordedResultsScope {
 public:
  explicit RecordedResultsScope(const std::vector<ValueType>* results)
      : outer_(std::exchange(current_recorded_results, results)) {}
  ~RecordedResultsScope() { current_recorded_results = outer_; }
  RecordedResultsScope(const RecordedResultsScope&) = delete;
  RecordedResultsScope& operator=(const RecordedResultsScope&) = delete;

 private:
  const std::vector<ValueType>* outer_;
};

/// The arguments that a result can depend on.
Arguments inputs_of(const Schema& schema) {
  Arguments inputs;
  for (const SchemaArgument& argument : schema.arguments) {
    if (!argument.is_placement() && !argument.is_out()) inputs.push_back(&argument);
  }
  return inputs;
}

/// Whether `plain` takes what `derived` does, and has defaults for anything more.
bool takes_same_inputs(const Schema& derived, const Schema& plain) {
  const Arguments given = inputs_of(derived);
  const Arguments taken = inputs_of(plain);
  if (given.size() > taken.size()) return false;
  for (size_t i = 0; i < taken.size(); ++i) {
    const bool fits = i < given.size() ? given[i]->type.base == taken[i]->type.base &&
                                             given[i]->type.is_list == taken[i]->type.is_list
                                       : taken[i]->default_value.has_value();
    if (!fits) return false;
  }
  return true;
}

/// The operators of which `name` may be a form, the likeliest first.
std::vector<std::string> plain_names(const std::string& name) {
  constexpr std::string_view kAugmented = "aten::__i";
  constexpr std::string_view kCopy = "_copy";
  if (name.starts_with(kAugmented)) return {"aten::__" + name.substr(kAugmented.size())};
  if (name.ends_with("_")) return {name + "functional", name.substr(0, name.size() - 1)};
  if (name.ends_with(kCopy)) return {name, name.substr(0, name.size() - kCopy.size())};
  return {name};
}

bool has_out_argument(const Schema& schema) {
  return std::any_of(schema.arguments.begin(), schema.arguments.end(), [](const auto& a) { return a.is_out(); });
}

Operand operand_of(const Data& literal) {
  switch (literal.kind) {
    case Data::Kind::kBool:
      return literal.integer != 0;
    case Data::Kind::kInt:
      return literal.integer;
    case Data::Kind::kFloat:
      return literal.real;
    case Data::Kind::kString:
      return std::string_view(literal.text);
    case Data::Kind::kList: {
      Operands items;
      for (const DataPtr& item : literal.items) items.push_back(operand_of(*item));
      return items;
    }
    default:
      return {};
  }
}

bool holds_complex(const Operand& operand) {
  switch (operand.kind()) {
    case Operand::Kind::kValue:
      return is_complex(operand.value().dtype());
    case Operand::Kind::kScalar:
      return operand.scalar().kind() == Scalar::Kind::kComplex;
    case Operand::Kind::kList:
      return std::any_of(operand.items().begin(), operand.items().end(), holds_complex);
    default:
      return false;
  }
}

void refuse_complex(const SchemaArgument& argument, const Operand& operand) {
  const bool is_dtype = argument.type.base == SchemaType::Base::kDType && !operand.is_none();
  if (is_dtype ? is_complex(unpacked<DType>(operand)) : holds_complex(operand)) {
    throw Error(kUnsupportedUse, "the operator is not supported for complex numbers, and `{}` is complex",
                argument.name)
        .help("apply it to the real and imaginary parts, which torch.view_as_real gives");
  }
}

/// Makes a list of what stands for one: a single number for an `int[N]`, or a sequence of known length.
void expand_list(const SchemaType& type, ParameterType parameter, Operand& operand) {
  if (operand.kind() == Operand::Kind::kScalar && type.repeat > 0) {
    operand = Operands(type.repeat, operand);
  } else if (operand.kind() == Operand::Kind::kValue && type.is_list) {
    const Value value = operand.value();
    if (!value.is_sequence()) {
      if (type.repeat > 0) operand = Operands(type.repeat, operand);
    } else if (parameter.is_list && value.type().length.is_static()) {
      Values items;
      for (int64_t i = 0; i < value.type().length.value(); ++i) items.push_back(op::SequenceAt(value, to_value(i)));
      operand = items;
    }
  }
}

void promote(const Lowering& lowering, const Arguments& inputs, Operands& operands) {
  std::vector<size_t> positions;
  Operands promoted;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto& exempt = lowering.unpromoted;
    if (lowering.function.parameters[i].base != ParameterType::Base::kTensor) continue;
    if (std::find(exempt.begin(), exempt.end(), inputs[i]->name) != exempt.end()) continue;
    positions.push_back(i);
    promoted.push_back(operands[i]);
  }
  DType dtype = result_type(promoted);
  if (lowering.promotion == Promote::kFloat && !is_floating(dtype) && !is_complex(dtype)) dtype = DType::kFloat32;
  for (const size_t i : positions) operands[i] = converted(operands[i], dtype);
}

/// `operands` are the first of the schema's inputs. The others take their defaults.
Operand invoke(const Implementation& implementation, Operands operands) {
  const Lowering& lowering = *implementation.lowering;
  const Schema& schema = *implementation.schema;
  const auto on_floats = [&](Operands floats) { return invoke(implementation, std::move(floats)); };
  if (auto result = run_on_quantized(schema.name, operands, on_floats)) return std::move(*result);
  const Arguments inputs = inputs_of(schema);
  if (const auto mismatch = signature_mismatch(lowering, schema)) throw Error(kInternalError, "{}", *mismatch);
  ensure(operands.size() <= inputs.size(), "too many arguments for {}", schema.text);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i == operands.size()) {
      ensure(inputs[i]->default_value.has_value(), "`{}` is missing in a call of {}", inputs[i]->name, schema.text);
      operands.push_back(operand_of(*inputs[i]->default_value));
    }
    expand_list(inputs[i]->type, lowering.function.parameters[i], operands[i]);
    if (!lowering.takes_complex) refuse_complex(*inputs[i], operands[i]);
  }
  if (lowering.promotion != Promote::kNone) promote(lowering, inputs, operands);
  return lowering.function.invoke(lowering.function.function, operands.data());
}

void refuse_other_layouts(const Schema& schema, const Operands& arguments) {
  constexpr int64_t kStrided = 0;
  const std::optional<size_t> layout = schema.index_of("layout");
  if (layout && !arguments[*layout].is_none() && !arguments[*layout].scalar().is(kStrided)) {
    throw Error(kUnsupportedUse, "ONNX has no sparse or jagged tensors").help("use the default layout, torch.strided");
  }
}

/// An `out=` form that is given no dtype computes in that of its destination.
void take_dtype_from(const Operand& out, const Schema& plain, Operands& operands) {
  const Arguments inputs = inputs_of(plain);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i == operands.size()) operands.push_back(operand_of(*inputs[i]->default_value));
    if (inputs[i]->name == "dtype" && operands[i].is_none()) operands[i] = out.value().dtype();
  }
}

}  // namespace

std::optional<Implementation> find_implementation(const Schema& schema) {
  const LoweringTable& table = LoweringTable::builtin();
  if (const Lowering* own = table.find(schema.full_name())) return Implementation{&schema, own};
  for (const std::string& name : plain_names(schema.name)) {
    if (name == schema.name && !has_out_argument(schema)) continue;
    std::optional<Implementation> best;
    for (const Schema& plain : schemas_named(name)) {
      const Lowering* lowering = table.find(plain.full_name());
      if (lowering == nullptr || !takes_same_inputs(schema, plain)) continue;
      if (!best || inputs_of(plain).size() < inputs_of(*best->schema).size()) best = {&plain, lowering};
    }
    if (best) return best;
  }
  return std::nullopt;
}

Operand dispatch(const Schema& schema, const Implementation& implementation, const Operands& arguments,
                 const std::vector<ValueType>& recorded_results) {
  refuse_other_layouts(schema, arguments);
  Operands operands;
  for (const SchemaArgument* input : inputs_of(schema)) operands.push_back(arguments[input - schema.arguments.data()]);
  if (const auto out = schema.index_of("out"); out && arguments[*out].kind() == Operand::Kind::kValue) {
    take_dtype_from(arguments[*out], *implementation.schema, operands);
  }
  const RecordedResultsScope scope(&recorded_results);
  return invoke(implementation, std::move(operands));
}

Operand call(std::string_view name, Operands arguments) {
  const Schema* schema = find_schema(qualified_name(name));
  const std::optional<Implementation> implementation = schema ? find_implementation(*schema) : std::nullopt;
  ensure(implementation.has_value(), "a lowering calls {}, which has none", name);
  const RecordedResultsScope scope(nullptr);
  return invoke(*implementation, std::move(arguments));
}

const ValueType* recorded_result(size_t index) {
  const std::vector<ValueType>* results = current_recorded_results;
  return results != nullptr && index < results->size() ? &(*results)[index] : nullptr;
}

}  // namespace pt2onnx::lower
