#include "compile/options.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "compile/option_table.h"
#include "compile/report.h"

namespace pt2onnx::python {
namespace {

using Lower = std::function<std::variant<custom::Fragment, std::string>(custom::Call)>;

/// A Python lowering returns the text of its error, so that no Python exception crosses the compiler.
void add_lowering(ConvertOptions& options, std::string name, int since_opset, const Lower& lower) {
  options.lowerings.push_back({std::move(name), since_opset, [lower](const custom::Call& call) {
                                 auto result = lower(call);
                                 if (const auto* error = std::get_if<std::string>(&result)) {
                                   throw std::runtime_error(*error);
                                 }
                                 return std::get<custom::Fragment>(std::move(result));
                               }});
}

/// A bad target is reported when the model is compiled.
Profile profile_of(const ConvertOptions& options) {
  try {
    return resolve_target(options);
  } catch (const Error&) {
    return {.opset = options.opset.value_or(Profile().opset)};
  }
}

/// PyTorch's name for it, however it was typed. Empty if it is none that a model can be given.
std::string_view narrow_dtype(const ConvertOptions& options) {
  const std::optional<DType> dtype = dtype_as_typed(options.dtype);
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16 ? to_string(*dtype) : "";
}

/// How _options.py reads the keyword's value.
struct KindOf {
  const Option& option;

  const char* operator()(Option::Member<bool>) const { return "switch"; }
  const char* operator()(Option::Member<std::optional<bool>>) const { return "choice"; }
  const char* operator()(Option::Member<custom::AtenFallback>) const { return "fallback"; }
  const char* operator()(Option::Member<std::optional<int>>) const { return "integer"; }
  const char* operator()(Option::Member<std::map<std::string, std::string>>) const { return "entries"; }
  const char* operator()(Option::Member<std::map<std::string, int>>) const { return "versions"; }
  const char* operator()(Option::Member<std::string>) const {
    return option.takes_path() ? "path" : option.value == "DTYPE" ? "dtype" : "text";
  }
  const char* operator()(Option::Member<std::vector<std::string>>) const {
    if (option.value.starts_with("MODULE")) return "modules";
    return option.takes_path() ? "paths" : option.value.find('=') != std::string_view::npos ? "mappings" : "texts";
  }
};

nb::object path_text(const std::string& path) { return nb::steal(PyUnicode_DecodeFSDefault(path.c_str())); }

/// Paths need not be UTF-8, as other text must.
template <typename T>
void bind_field(nb::class_<ConvertOptions>& type, const Option& option, Option::Member<T> member) {
  using Path = std::filesystem::path;
  if constexpr (std::is_same_v<T, std::string>) {
    if (option.takes_path()) {
      type.def_prop_rw(
          option.field.name, [member](const ConvertOptions& self) { return path_text(self.*member); },
          [member](ConvertOptions& self, const Path& path) { self.*member = path.string(); });
      return;
    }
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    if (option.takes_path()) {
      type.def_prop_rw(
          option.field.name,
          [member](const ConvertOptions& self) {
            nb::list paths;
            for (const std::string& path : self.*member) paths.append(path_text(path));
            return paths;
          },
          [member](ConvertOptions& self, const std::vector<Path>& paths) {
            (self.*member).clear();
            for (const Path& path : paths) (self.*member).push_back(path.string());
          });
      return;
    }
  }
  type.def_rw(option.field.name, member);
}

void bind_option_table(nb::module_& module) {
  nb::class_<Option>(module, "Option")
      .def_ro("flag", &Option::flag)
      .def_ro("value", &Option::value)
      .def_ro("setting", &Option::setting)
      .def_ro("keyword", &Option::keyword)
      .def_ro("help", &Option::help)
      .def_ro("details", &Option::details)
      .def_prop_ro("field", [](const Option& self) { return self.field.name; })
      .def_prop_ro("kind", [](const Option& self) { return std::visit(KindOf{self}, self.field.member); })
      .def_prop_ro("needs_file", [](const Option& self) { return self.needs == Option::Needs::kModelFile; });
  module.def("option_table", option_table, nb::rv_policy::copy);
}

}  // namespace

void bind_options(nb::module_& module) {
  nb::enum_<custom::AtenFallback>(module, "AtenFallback")
      .value("never", custom::AtenFallback::kNever)
      .value("unsupported", custom::AtenFallback::kUnsupported)
      .value("all", custom::AtenFallback::kAll);
  nb::class_<ConvertOptions> options(module, "Options");
  options.def(nb::init<>()).def("add_lowering", add_lowering);
  options.def_prop_ro("written_opset", [](const ConvertOptions& self) { return profile_of(self).opset; });
  options.def_prop_ro("has_32_bit_integers", [](const ConvertOptions& self) {
    return profile_of(self).quirks.contains(Quirk::k32BitIntegers);
  });
  options.def("check", [](const ConvertOptions& self) { return to_json(reporting([&](Report&) { resolve(self); })); });
  options.def_prop_ro("narrow_dtype", narrow_dtype);
  for (const Option& option : option_table()) {
    std::visit([&](auto member) { bind_field(options, option, member); }, option.field.member);
  }
  bind_option_table(module);
}

}  // namespace pt2onnx::python
