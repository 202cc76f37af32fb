#include "bindings.h"
#include "pt2onnx/pt2onnx.h"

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

}  // namespace

void bind_options(nb::module_& module) {
  nb::enum_<custom::AtenFallback>(module, "AtenFallback")
      .value("never", custom::AtenFallback::kNever)
      .value("unsupported", custom::AtenFallback::kUnsupported)
      .value("all", custom::AtenFallback::kAll);
  nb::class_<ConvertOptions>(module, "Options")
      .def(nb::init<>())
      .def("add_lowering", add_lowering)
      .def_rw("opset", &ConvertOptions::opset)
      .def_rw("inputs", &ConvertOptions::inputs)
      .def_rw("output_names", &ConvertOptions::output_names)
      .def_rw("example_inputs", &ConvertOptions::example_inputs)
      .def_rw("method", &ConvertOptions::method)
      .def_rw("state_as_io", &ConvertOptions::state_as_io)
      .def_rw("external_data", &ConvertOptions::external_data)
      .def_rw("keep_initializers_as_inputs", &ConvertOptions::keep_initializers_as_inputs)
      .def_rw("no_params", &ConvertOptions::no_params)
      .def_rw("metadata", &ConvertOptions::metadata)
      .def_rw("dtype", &ConvertOptions::dtype)
      .def_rw("keep_io_dtypes", &ConvertOptions::keep_io_dtypes)
      .def_rw("no_fold", &ConvertOptions::no_fold)
      .def_rw("no_optimize", &ConvertOptions::no_optimize)
      .def_rw("spec_only", &ConvertOptions::spec_only)
      .def_rw("caffe2_int8", &ConvertOptions::caffe2_int8)
      .def_rw("avoid", &ConvertOptions::avoid)
      .def_rw("lowering_files", &ConvertOptions::lowering_files)
      .def_rw("operator_mappings", &ConvertOptions::operator_mappings)
      .def_rw("custom_opsets", &ConvertOptions::custom_opsets)
      .def_rw("aten_fallback", &ConvertOptions::aten_fallback);
}

}  // namespace pt2onnx::python
