#include <algorithm>

#include "graph/builder.h"
#include "interpret/boundary/inputs.h"
#include "interpret/builtins/builtins.h"
#include "interpret/values/containers.h"
#include "interpret/values/saved.h"

namespace pt2onnx::interpret {
namespace {

std::string type_text(const TypeName& type) {
  std::string text = type.name;
  for (const TypeName& argument : type.arguments)
    text += (&argument == type.arguments.data() ? "[" : ", ") + type_text(argument);
  return type.arguments.empty() ? text : text + "]";
}

std::optional<DType> number_dtype(const TypeName& type) {
  if (type.name == "int") return DType::kInt64;
  if (type.name == "float") return DType::kFloat32;
  return type.name == "bool" ? std::optional(DType::kBool) : std::nullopt;
}

const TypeName& argument_of(const TypeName& type, size_t position) {
  static const TypeName kAny{"Any"};
  if (type.name == "List") position = 0;
  return position < type.arguments.size() ? type.arguments[position] : kAny;
}

/// Without an example, a union is taken for a tensor if it can be one.
bool takes_tensor(const TypeName& type) {
  return type.name == "Tensor" ||
         (type.name == "Union" && std::any_of(type.arguments.begin(), type.arguments.end(), takes_tensor));
}

const Class* named_tuple(const ScriptModule& module, const TypeName& type) {
  const auto found = module.classes.find(type.name);
  return found != module.classes.end() && found->second.kind == Class::Kind::kNamedTuple ? &found->second : nullptr;
}

/// A key that is a tensor is an input too, before its value.
std::string key_name(const std::string& dict, size_t entry) { return fmt::format("{}_key_{}", dict, entry); }

std::string value_name(const std::string& dict, size_t entry, const Data& key) {
  return dict + "_" + (key.tensor ? std::to_string(entry) : text_of(plain_item(key)));
}

/// The own names of all that could become an input. Only specs tell how long a list without an example is.
class OwnNames {
 public:
  OwnNames(const ScriptModule& module, size_t longest_list) : module_(module), longest_list_(longest_list) {}

  void add(const TypeName& declared, const Data* example, const std::string& name) {
    const Nested nested;
    kContainerLength.check(++visits_);
    const TypeName& type = declared.name == "Optional" ? argument_of(declared, 0) : declared;
    if (takes_tensor(type) || number_dtype(type) || (example != nullptr && example->kind == Data::Kind::kTensor)) {
      return names.push_back(name);
    }
    if (example != nullptr && example->kind == Data::Kind::kDict) {
      for (size_t i = 0; i + 1 < example->items.size(); i += 2) {
        const Data& key = *example->items[i];
        if (key.tensor) names.push_back(key_name(name, i / 2));
        add(argument_of(type, 1), example->items[i + 1].get(), value_name(name, i / 2, key));
      }
      return;
    }
    const Class* named = named_tuple(module_, type);
    const size_t count = example != nullptr ? example->items.size() : declared_length(type, named);
    for (size_t i = 0; i < count; ++i) {
      const bool has_field = named != nullptr && i < named->fields.size();
      add(has_field ? named->fields[i].second : argument_of(type, i),
          example != nullptr ? example->items[i].get() : nullptr,
          name + "_" + (has_field ? named->fields[i].first : std::to_string(i)));
    }
  }

  std::vector<std::string> names;

 private:
  size_t declared_length(const TypeName& type, const Class* named) const {
    if (named != nullptr) return named->fields.size();
    if (type.name == "List") return argument_of(type, 0).name == "Tensor" ? longest_list_ : 0;
    return type.name == "Tuple" ? type.arguments.size() : 0;
  }

  const ScriptModule& module_;
  size_t longest_list_;
  int64_t visits_ = 0;
};

class InputMaker {
 public:
  InputMaker(const ScriptModule& module, const Function& method, SpecDealer specs, State& state)
      : module_(module), method_(method), specs_(std::move(specs)), state_(state) {}

  /// An example gives the structure, the values of all but tensors, and the types of tensors that no spec describes.
  Item from_example(const Data& example, const TypeName& declared, const std::string& name) {
    const Nested nested;
    const TypeName& type = declared.name == "Optional" ? argument_of(declared, 0) : declared;
    const bool is_tensor = example.kind == Data::Kind::kTensor;
    const bool fits = is_tensor ? takes_tensor(type) || number_dtype(type) || type.name == "Any"
                                : type.name != "Tensor" || (example.kind == Data::Kind::kNone && &type != &declared);
    if (!fits || example.kind >= Data::Kind::kObject) {
      throw Error(kBadArgument, "the example for `{}` does not fit its type, {}", name, type_text(declared))
          .help("examples may hold tensors, numbers, strings, None, and lists, tuples and dicts of those");
    }
    if (is_tensor) return number_dtype(type) ? number(type, name) : tensor(name, &example);
    if (specs_.is_named(name)) return from_type(type, name, false);
    if (example.kind == Data::Kind::kInt && type.name == "float") return static_cast<double>(example.integer);
    if (example.kind == Data::Kind::kDict) return dict_from_example(example, type, name);
    if (example.kind != Data::Kind::kList && example.kind != Data::Kind::kTuple) return plain_item(example);
    const Class* named = named_tuple(module_, type);
    Items items;
    for (size_t i = 0; i < example.items.size(); ++i) {
      const bool has_field = named != nullptr && i < named->fields.size();
      items.push_back(from_example(*example.items[i], has_field ? named->fields[i].second : argument_of(type, i),
                                   name + "_" + (has_field ? named->fields[i].first : std::to_string(i))));
    }
    const bool is_list =
        type.name == "List" || (example.kind == Data::Kind::kList && type.name != "Tuple" && named == nullptr);
    return is_list ? new_list(std::move(items)) : Item::tuple(std::move(items), named);
  }

  /// Unset if the parameter keeps its default, as it does unless a spec names it or it `may_be_next`.
  Item from_specs(const Parameter& parameter, bool may_be_next) {
    const TypeName& type = parameter.type.name == "Optional" ? argument_of(parameter.type, 0) : parameter.type;
    const bool takes_specs = takes_tensor(type) || number_dtype(type).has_value();
    const bool is_described = is_named(type, parameter.name) || (may_be_next && takes_specs && has_spec());
    if (parameter.default_value && !is_described) return Item(Item::Kind::kUnset);
    return from_type(parameter.type, parameter.name, &parameter == &method_.parameters.back());
  }

  void finish() const { specs_.finish(); }

 private:
  bool has_spec() const { return specs_.positional_count() > 0; }

  /// Whether a spec names it, or a part of it.
  bool is_named(const TypeName& type, const std::string& name) const {
    OwnNames parts(module_, 1);
    parts.add(type, nullptr, name);
    return std::any_of(parts.names.begin(), parts.names.end(), [&](const auto& part) { return specs_.is_named(part); });
  }

  Item from_type(const TypeName& type, const std::string& name, bool is_last) {
    const Nested nested;
    if (takes_tensor(type)) return tensor(name, nullptr);
    const bool is_described = has_spec() || is_named(type, name);
    if (type.name == "Optional") return is_described ? from_type(argument_of(type, 0), name, is_last) : Item();
    if (number_dtype(type) && is_described) return number(type, name);
    Items items;
    const auto item_name = [&] { return fmt::format("{}_{}", name, items.size()); };
    if (const Class* named = named_tuple(module_, type)) {
      for (const auto& [field, field_type] : named->fields)
        items.push_back(from_type(field_type, name + "_" + field, false));
      return Item::tuple(std::move(items), named);
    }
    if (type.name == "Tuple") {
      for (const TypeName& part : type.arguments) items.push_back(from_type(part, item_name(), false));
      return Item::tuple(std::move(items));
    }
    const auto goes_on = [&] { return specs_.is_named(item_name()) || (is_last && has_spec()); };
    if (type.name != "List" || argument_of(type, 0).name != "Tensor" || !goes_on()) throw_missing(name);
    while (goes_on()) items.push_back(tensor(item_name(), nullptr));
    return new_list(std::move(items));
  }

  Item dict_from_example(const Data& example, const TypeName& type, const std::string& name) {
    Items entries;
    for (size_t i = 0; i + 1 < example.items.size(); i += 2) {
      const Data& key = *example.items[i];
      entries.push_back(key.tensor ? tensor(key_name(name, i / 2), &key) : plain_item(key));
      entries.push_back(from_example(*example.items[i + 1], argument_of(type, 1), value_name(name, i / 2, key)));
    }
    return new_dict(std::move(entries));
  }

  Item number(const TypeName& type, const std::string& name) {
    const InputSpec spec = specs_.take(name, number_dtype(type));
    if (!spec.axes.empty()) {
      throw Error(kBadArgument, "`{}` is a Python {}, which has no axes", name, type.name)
          .help("write {}:{}[]", spec.name, *number_dtype(type));
    }
    const Value input = Builder::current().add_input(spec.name, {spec.dtype.value_or(*number_dtype(type))});
    return Scalar::item(Scalar::item(input).as(type.name == "float" ? DType::kFloat64 : *number_dtype(type)));
  }

  Item tensor(const std::string& name, const Data* example) {
    const InputSpec spec = specs_.take(name, example != nullptr ? std::optional(example->tensor->dtype) : std::nullopt);
    if (!spec.dtype && example == nullptr) throw_missing(name);
    ValueType type{spec.dtype ? *spec.dtype : example->tensor->dtype,
                   spec.dtype ? Shape() : to_shape(example->tensor->sizes)};
    for (const InputSpec::Axis& axis : spec.axes)
      type.shape.push_back(axis.name.empty() ? axis.size : Builder::current().input_symbol(axis.name));
    const bool has_scale = example != nullptr && is_quantized(example->tensor->dtype);
    if (is_quantized(type.dtype)) {
      if (!has_scale)
        throw Error(kBadArgument, "the quantized input `{}` has no scale", name)
            .help("give an example with --example-inputs");
      type.dtype = component_dtype(type.dtype);
    }
    Ints order = iota(0, std::ssize(type.shape));
    if (example != nullptr && example->tensor->strides.size() == order.size()) {
      order = memory_order(to_shape(example->tensor->sizes), to_shape(example->tensor->strides)).value_or(order);
    }
    Tensor* tensor = new_tensor(Builder::current().add_input(spec.name, type), dense_strides(type.shape, order));
    if (has_scale) tensor->quantization = quantization_of(*example, type.dtype);
    state_.watch_input(spec.name, spec.name, tensor);
    return tensor;
  }

  [[noreturn]] void throw_missing(const std::string& name) const {
    std::string parameters;
    std::string options;
    bool needs_example = false;
    for (size_t i = 1; i < method_.parameters.size(); ++i) {
      const Parameter& parameter = method_.parameters[i];
      parameters += fmt::format("{}{}: {}", i > 1 ? ", " : "", parameter.name, type_text(parameter.type));
      if (parameter.default_value || parameter.type.name == "Optional") continue;
      const std::optional<DType> dtype = number_dtype(parameter.type);
      needs_example |= !dtype && !takes_tensor(parameter.type);
      options += fmt::format(" --input '{}:{}[{}]'", parameter.name, dtype.value_or(DType::kFloat32),
                             dtype ? "" : "batch,3,224,224");
    }
    Error error(kBadArgument, "the file does not say what `{}` is in {}({})", name, method_.name, parameters);
    if (needs_example) {
      throw std::move(error).help(
          "save example arguments with torch.save(args, \"inputs.pt\"), then run: pt2onnx convert MODEL "
          "--example-inputs inputs.pt");
    }
    throw std::move(error).help(
        "give each input's dtype and sizes, with names for the dynamic ones: pt2onnx convert MODEL{}", options);
  }

  const ScriptModule& module_;
  const Function& method_;
  SpecDealer specs_;
  State& state_;
};

std::vector<DataPtr> examples_for(const ScriptModule& module, const Function& method, const DataPtr& given) {
  const size_t count = method.parameters.size() - 1;
  if (given) {
    const bool is_one = given->kind != Data::Kind::kTuple && (given->kind != Data::Kind::kList || count == 1);
    if (is_one || given->items.size() <= count) return is_one ? std::vector{given} : given->items;
    throw Error(kBadArgument, "there are {} example inputs, but {} takes {}", given->items.size(), method.name, count);
  }
  const std::vector<DataPtr> traced = module.traced_inputs ? module.traced_inputs->items : std::vector<DataPtr>();
  for (size_t i = 0; i + 1 < traced.size(); i += 2) {
    if (traced[i]->text == method.name && traced[i + 1]->items.size() == count) return traced[i + 1]->items;
  }
  return {};
}

bool inputs_fit(const ScriptModule& module, const Function& method, const InterpretOptions& options) {
  Graph graph;
  Diagnostics diagnostics;
  const Builder builder(graph, diagnostics);
  const StatePlan none;
  State state(none, false);
  try {
    script_arguments(module, method, options, state);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

const Function& entry_method(const ScriptModule& module, const Class& type, const InterpretOptions& options) {
  if (const auto found = type.methods.find(options.method); found != type.methods.end()) return *found->second.function;
  const Function* first = nullptr;
  std::string names;
  for (const auto& [name, method] : type.methods) {
    names += (names.empty() ? "" : ", ") + name;
    if (!name.starts_with(options.method + "__")) continue;
    if (inputs_fit(module, *method.function, options)) return *method.function;
    first = first != nullptr ? first : method.function.get();
  }
  if (first != nullptr) return *first;
  throw Error(kBadArgument, "the model has no method `{}`", options.method)
      .help("pass --method with one of: {}", names);
}

Items script_arguments(const ScriptModule& module, const Function& method, const InterpretOptions& options,
                       State& state) {
  if (method.parameters.empty()) throw Error(kBadFile, "the file is damaged: the method {} has no `self`", method.name);
  const std::vector<DataPtr> examples = examples_for(module, method, options.example_inputs);
  OwnNames own(module, options.inputs.size());
  for (size_t i = 1; i < method.parameters.size(); ++i) {
    own.add(method.parameters[i].type, i <= examples.size() ? examples[i - 1].get() : nullptr,
            method.parameters[i].name);
  }
  InputMaker maker(module, method, SpecDealer(options.inputs, own.names), state);
  Items arguments;
  for (size_t i = 1; i < method.parameters.size(); ++i) {
    const Parameter& parameter = method.parameters[i];
    if (i <= examples.size()) {
      arguments.push_back(maker.from_example(*examples[i - 1], parameter.type, parameter.name));
    } else {
      arguments.push_back(maker.from_specs(parameter, /*may_be_next=*/!options.example_inputs));
    }
  }
  maker.finish();
  return arguments;
}

}  // namespace pt2onnx::interpret
