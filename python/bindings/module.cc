// pt2onnx._core. Results come back as the JSON of a report, which the package turns into objects and exceptions.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings.h"
#include "compile/compile.h"
#include "compile/report.h"
#include "compile/save.h"
#include "compile/unused_options.h"
#include "interruptible.h"
#include "program/program_text.h"
#include "quantize/calibration.h"
#include "source.h"
#include "support/staged_file.h"

namespace pt2onnx::python {
namespace {

using Axis = std::variant<int64_t, std::string>;
/// A name, and perhaps a dtype with axes. Unlike the command's SPEC, the names may have any characters.
using Input = std::tuple<std::string, std::optional<std::string>, std::vector<Axis>>;

/// What `export` asks for beyond the command's options.
struct Extras {
  std::vector<Input> inputs = {};
  std::map<std::string, std::map<int64_t, std::string>> output_axes = {};
  std::function<std::vector<custom::TensorType>(custom::Call)> find_result_types = {};
  std::function<std::vector<std::string>(const std::string&)> find_parameter_names = {};
  bool watch = false;
  bool check = true;
  std::shared_ptr<quantize::Calibration> calibration = {};
  std::vector<std::filesystem::path> files_read = {};  // No output may take their place.
};

InputSpec spec_of(const Input& input) {
  const auto& [name, dtype, axes] = input;
  InputSpec spec{name};
  if (dtype) spec.dtype = dtype_named(*dtype);
  if (dtype && !spec.dtype) throw Error(kBadArgument, "an input has the unsupported dtype `{}`", *dtype);
  for (const Axis& axis : axes) {
    const auto* size = std::get_if<int64_t>(&axis);
    spec.axes.push_back(size ? InputSpec::Axis{*size} : InputSpec::Axis{.name = std::get<std::string>(axis)});
  }
  return spec;
}

/// A compiled and checked model, which can be written any number of times.
class Compiled {
 public:
  Compiled(Source& source, const ConvertOptions& options, const Extras& extras) : files_read_(files_read(options)) {
    for (const std::filesystem::path& path : extras.files_read) files_read_.push_back(path.string());
    report = to_json(reporting([&](Report& result) {
      CompileOptions resolved = resolve(options);
      for (const Input& input : extras.inputs) resolved.interpret.inputs.push_back(spec_of(input));
      resolved.model.output_axis_names = extras.output_axes;
      if (extras.find_result_types) resolved.custom.find_result_types = extras.find_result_types;
      resolved.custom.find_parameter_names = extras.find_parameter_names;
      if (extras.watch) resolved.custom.watched = &watched;
      if (extras.calibration) use_calibration(*extras.calibration, resolved);
      const UnusedOptions unused(options, resolved);
      std::optional<onnx_format::OnnxModel> model = compile(source.program(), resolved, result, &findings);
      unused.warn_of_others(model, result);
      if (!model) return;
      if (!extras.check) model->skip_check();
      model_.emplace(std::move(*model)).check();
    }));
  }

  std::string save_to(const std::filesystem::path& path, bool external_data, const std::string& data_suffix) {
    return interruptible({.external_data = external_data}, [&](const ConvertOptions& options) {
      return reporting([&](Report& result) {
        protect_inputs(files_read_, path.string());
        save(
            model_.value(), path.string(), options, [] {}, result, data_suffix);
      });
    });
  }

  /// `write` keeps its own exceptions, and returns false after one.
  std::string write_to(const std::function<bool(nb::bytes)>& write) const {
    return to_json(reporting([&](Report&) {
      const std::optional<onnx_format::FileContents> contents = model_.value().as_one_file();
      if (!contents)
        throw Error(kBadArgument, "a model of more than 2 GB cannot be written to a stream").help("give a path");
      contents->write([&](std::span<const std::byte> part) {
        if (!write(nb::bytes(part.data(), part.size()))) throw Error(kBadFile, "the stream cannot be written");
      });
    }));
  }

  std::string report;
  std::vector<hooks::WatchedCall> watched;
  Findings findings;

 private:
  std::vector<std::string> files_read_;
  std::optional<onnx_format::OnnxModel> model_;
};

std::string format_diagnostic(bool is_warning, std::string code, std::string message, std::string help, int64_t count,
                              std::string file, int line, std::string module_path, std::string operator_name) {
  return to_text(Report::Diagnostic{is_warning, std::move(code), std::move(message), std::move(help), count,
                                    std::move(file), line, std::move(module_path), std::move(operator_name)});
}

std::string write_file(const std::filesystem::path& path, const std::string& text) {
  return to_json(reporting([&](Report&) {
    StagedFile file(path.string(), std::ssize(text));
    file.write(0, std::as_bytes(std::span(text)));
    StagedFile::commit({&file});
  }));
}

void bind_compiler(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<LiveTensor>(module, "LiveTensor")
      .def(nb::init<std::string, std::string, Ints, Ints, int64_t, uintptr_t, int64_t, nb::object>());
  nb::class_<Source>(module, "Source")
      .def(nb::init<std::string>())
      .def(nb::init<std::string, const std::vector<LiveTensor>&, std::map<std::string, std::string>, bool>())
      .def_static("recorded", &Source::recorded)
      .def("__str__", [](Source& source) { return to_string(source.program()); });
  nb::class_<Findings::Assumption>(module, "Assumption")
      .def_ro("position", &Findings::Assumption::position)
      .def_ro("condition", &Findings::Assumption::condition)
      .def_ro("pinned_axis", &Findings::Assumption::pinned_axis);
  nb::class_<Findings>(module, "Findings")
      .def_ro("checks", &Findings::checks)
      .def_ro("failures", &Findings::failures)
      .def_ro("branches", &Findings::branches);
  nb::class_<Extras>(module, "Extras")
      .def(nb::init<>())
      .def_rw("inputs", &Extras::inputs)
      .def_rw("output_axes", &Extras::output_axes)
      .def_rw("find_result_types", &Extras::find_result_types)
      .def_rw("find_parameter_names", &Extras::find_parameter_names)
      .def_rw("watch", &Extras::watch)
      .def_rw("calibration", &Extras::calibration)
      .def_rw("files_read", &Extras::files_read)
      .def_rw("check", &Extras::check);
  nb::class_<Compiled>(module, "Compiled")
      .def(nb::init<Source&, const ConvertOptions&, const Extras&>(), Unlocked())
      .def_ro("report", &Compiled::report)
      .def_ro("watched", &Compiled::watched)
      .def_ro("findings", &Compiled::findings)
      .def("save", &Compiled::save_to, nb::arg(), nb::arg(), nb::arg() = std::string(kDataSuffix), Unlocked())
      .def("write", &Compiled::write_to);
  module.def(
      "convert",
      [](const std::filesystem::path& model, const std::filesystem::path& output, const ConvertOptions& options) {
        return interruptible(options,
                             [&](const ConvertOptions& own) { return convert(model.string(), output.string(), own); });
      },
      Unlocked());
  module.def("write_file", write_file, Unlocked());
  module.def("format_diagnostic", format_diagnostic);
  module.def("version", version);
}

}  // namespace
}  // namespace pt2onnx::python

NB_MODULE(_core, module) {
  nanobind::set_leak_warnings(false);  // Registered lowerings may outlive the interpreter's last collection.
  pt2onnx::python::bind_lowerings(module);
  pt2onnx::python::bind_options(module);
  pt2onnx::python::bind_weights(module);
  pt2onnx::python::bind_calibration(module);
  pt2onnx::python::bind_compiler(module);
}
