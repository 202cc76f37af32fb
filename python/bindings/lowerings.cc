#include "bindings.h"
#include "hooks/hooks.h"

namespace pt2onnx::python {

void bind_lowerings(nb::module_& module) {
  using custom::Argument;
  using custom::TensorType;
  using Names = std::vector<std::string>;

  nb::class_<TensorType>(module, "TensorType")
      .def(nb::init<std::string, std::vector<TensorType::Size>>())
      .def_ro("dtype", &TensorType::dtype)
      .def_ro("shape", &TensorType::shape);
  nb::class_<custom::Tensor>(module, "Tensor")
      .def("__init__", [](custom::Tensor* self, TensorType type, nb::bytes data) {
        new (self) custom::Tensor{std::move(type), std::string(data.c_str(), data.size())};
      });
  nb::class_<Argument>(module, "Argument")
      .def_prop_ro("kind",
                   [](const Argument& self) {
                     constexpr const char* kNames[] = {"none", "tensor", "bool", "int", "float", "string", "list"};
                     return kNames[static_cast<int>(self.kind)];
                   })
      .def_ro("name", &Argument::name)
      .def_ro("value", &Argument::value)
      .def_ro("type", &Argument::type)
      .def_ro("literal", &Argument::literal)
      .def_ro("items", &Argument::items);
  nb::class_<custom::Call>(module, "Call")
      .def_ro("name", &custom::Call::name)
      .def_ro("overload", &custom::Call::overload)
      .def_ro("opset", &custom::Call::opset)
      .def_ro("arguments", &custom::Call::arguments)
      .def_ro("results", &custom::Call::results);
  nb::class_<custom::Node>(module, "Node")
      .def(nb::init<std::string, Names, Names, std::map<std::string, custom::Literal>>());
  nb::class_<custom::Fragment>(module, "Fragment")
      .def(nb::init<std::vector<custom::Node>, Names, bool, std::map<std::string, TensorType>, int>());
  nb::class_<hooks::WatchedCall>(module, "WatchedCall")
      .def_ro("call", &hooks::WatchedCall::call)
      .def_ro("result", &hooks::WatchedCall::result)
      .def_ro("is_custom", &hooks::WatchedCall::is_custom)
      .def_prop_ro("file", [](const hooks::WatchedCall& self) { return self.location.file; })
      .def_prop_ro("line", [](const hooks::WatchedCall& self) { return self.location.line; })
      .def_prop_ro("module_path", [](const hooks::WatchedCall& self) { return self.location.module_path; });
}

}  // namespace pt2onnx::python
