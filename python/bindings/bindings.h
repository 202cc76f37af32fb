#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace pt2onnx::python {

namespace nb = nanobind;

/// The types of include/pt2onnx/custom.h.
void bind_lowerings(nb::module_& module);
void bind_options(nb::module_& module);
void bind_weights(nb::module_& module);
void bind_calibration(nb::module_& module);

}  // namespace pt2onnx::python
