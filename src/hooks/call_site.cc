#include "hooks/call_site.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"

namespace pt2onnx::hooks {
namespace {

using Kind = custom::Argument::Kind;

bool is_number(const custom::Argument& item) { return item.kind >= Kind::kBool && item.kind <= Kind::kFloat; }

template <typename Item>
std::optional<custom::Literal> list_of(const std::vector<custom::Argument>& items) {
  std::vector<Item> values;
  for (const custom::Argument& item : items) {
    if (!item.literal) return std::nullopt;
    if (const auto* value = std::get_if<Item>(&*item.literal)) {
      values.push_back(*value);
      continue;
    }
    if constexpr (std::is_same_v<Item, double>) {
      if (const auto* integer = std::get_if<int64_t>(&*item.literal)) {
        values.push_back(static_cast<double>(*integer));
        continue;
      }
    }
    return std::nullopt;
  }
  return values;
}

void summarise_list(custom::Argument& list) {
  list.literal = list_of<int64_t>(list.items);
  if (!list.literal) list.literal = list_of<double>(list.items);
  if (!list.literal) list.literal = list_of<std::string>(list.items);
  if (!std::all_of(list.items.begin(), list.items.end(), is_number)) return;
  const bool has_floats =
      std::any_of(list.items.begin(), list.items.end(), [](const auto& item) { return item.kind == Kind::kFloat; });
  list.type = {has_floats ? "float32" : "int64", {std::ssize(list.items)}};
}

Value vector_of(const lower::Operands& numbers) {
  const bool has_floats = std::any_of(numbers.begin(), numbers.end(), [](const lower::Operand& item) {
    return item.scalar().kind() == Scalar::Kind::kFloat;
  });
  if (numbers.empty()) return Builder::current().add_constant(Constant::from_ints(DType::kInt64, {0}, {}));
  Values parts;
  for (const lower::Operand& item : numbers) {
    parts.push_back(reshape(item.scalar().as(has_floats ? DType::kFloat32 : DType::kInt64), {1}));
  }
  return op::Concat(parts, {.axis = 0});
}

}  // namespace

DType dtype_for_lowering(const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype) throw Error(kBadLowering, "`{}` is not the name of a dtype", name);
  return *dtype;
}

CallSite::CallSite(const interpret::OperatorCall& call, int opset, std::string prefix)
    : prefix_(std::move(prefix)), call_{call.name, call.overload, opset} {
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    call_.arguments.push_back(describe(call.arguments[i], fmt::format("${}", i)));
    if (i < call.argument_names.size()) call_.arguments.back().name = call.argument_names[i];
  }
  for (const ValueType& type : call.recorded_results) call_.results.push_back(describe(type));
}

custom::Argument CallSite::describe(const lower::Operand& operand, const std::string& label) {
  if (operand.is_none()) return {};
  custom::Argument argument{.value = prefix_ + label};
  if (operand.kind() == lower::Operand::Kind::kValue && !operand.value().is_sequence()) {
    argument.kind = Kind::kTensor;
    argument.type = describe(operand.value().type());
  } else if (operand.kind() == lower::Operand::Kind::kScalar && operand.scalar().kind() != Scalar::Kind::kComplex) {
    describe_number(operand.scalar(), argument);
  } else if (operand.kind() == lower::Operand::Kind::kString) {
    argument.kind = Kind::kString;
    argument.literal = std::string(operand.string());
  } else if (operand.kind() == lower::Operand::Kind::kList) {
    argument.kind = Kind::kList;
    for (const lower::Operand& item : operand.items()) {
      argument.items.push_back(describe(item, fmt::format("{}.{}", label, argument.items.size())));
    }
    summarise_list(argument);
  } else {
    refuse("a custom lowering cannot take a quantized tensor, a complex number or a list of unknown length");
  }
  if (argument.type) operands_.emplace(argument.value, operand);
  return argument;
}

void CallSite::describe_number(const Scalar& number, custom::Argument& argument) {
  const bool is_float = number.kind() == Scalar::Kind::kFloat;
  argument.kind = is_float ? Kind::kFloat : number.kind() == Scalar::Kind::kBool ? Kind::kBool : Kind::kInt;
  argument.type = describe(ValueType{number.default_dtype()});
  if (!number.is_known()) return;
  argument.literal = is_float ? custom::Literal(number.to_double()) : custom::Literal(number.to_dim().value());
}

custom::TensorType CallSite::describe(const ValueType& type) {
  custom::TensorType described{std::string(to_string(type.dtype))};
  for (const Dim size : type.shape) {
    if (size.is_static()) {
      described.shape.emplace_back(size.value());
      continue;
    }
    std::string name = size.is_unknown() ? "" : to_string(size);
    // Different sizes can print alike.
    while (!name.empty() && sizes_.try_emplace(name, size).first->second != size) name += '\'';
    described.shape.emplace_back(std::move(name));
  }
  return described;
}

Value CallSite::value_named(const std::string& name) const {
  const auto found = operands_.find(name);
  if (found == operands_.end()) return {};
  return found->second.kind() == lower::Operand::Kind::kList ? vector_of(found->second.items()) : found->second.value();
}

ValueType CallSite::resolve(const custom::TensorType& type) const {
  ValueType resolved{dtype_for_lowering(type.dtype)};
  for (const custom::TensorType::Size& size : type.shape) {
    if (const auto* number = std::get_if<int64_t>(&size)) {
      resolved.shape.push_back(*number < 0 ? Dim::unknown() : Dim(*number));
    } else {
      const auto found = sizes_.find(std::get<std::string>(size));
      resolved.shape.push_back(found == sizes_.end() ? Dim::unknown() : found->second);
    }
  }
  return resolved;
}

}  // namespace pt2onnx::hooks
