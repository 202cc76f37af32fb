#include "quantize/calibration.h"

#include "bindings.h"

namespace pt2onnx::python {
namespace {

void bind_survey(nb::module_& module) {
  using Layer = Survey::Layer;
  nb::class_<WeightGrid>(module, "WeightGrid")
      .def_ro("bits", &WeightGrid::bits)
      .def_ro("least", &WeightGrid::least)
      .def_ro("greatest", &WeightGrid::greatest)
      .def_ro("block", &WeightGrid::block)
      .def_ro("has_signed_scales", &WeightGrid::has_signed_scales);
  nb::class_<Layer>(module, "SurveyedLayer")
      .def_ro("name", &Layer::name)
      .def_ro("type", &Layer::type)
      .def_ro("rows", &Layer::rows)
      .def_ro("grid", &Layer::grid)
      .def_ro("matrix", &Layer::matrix)
      .def_ro("is_tied", &Layer::is_tied)
      .def_ro("bias", &Layer::bias)
      .def_ro("input", &Layer::input)
      .def_ro("result_group", &Layer::result_group)
      .def_ro("kernel", &Layer::kernel)
      .def_ro("strides", &Layer::strides)
      .def_ro("pads", &Layer::pads)
      .def_ro("dilations", &Layer::dilations)
      .def_ro("groups", &Layer::groups);
  nb::class_<Survey::Activation>(module, "SurveyedActivation")
      .def_ro("axis", &Survey::Activation::axis)
      .def_ro("group", &Survey::Activation::group)
      .def_ro("may_exempt_channels", &Survey::Activation::may_exempt_channels)
      .def_ro("may_scale_rows", &Survey::Activation::may_scale_rows)
      .def_ro("range_of", &Survey::Activation::range_of);
  // Copies, since the next compilation replaces the survey.
  nb::class_<Survey>(module, "Survey")
      .def_ro("layers", &Survey::layers, nb::rv_policy::copy)
      .def_ro("activations", &Survey::activations, nb::rv_policy::copy)
      .def_ro("is_free", &Survey::is_free)
      .def_ro("rounds_activations", &Survey::rounds_activations)
      .def_ro("is_symmetric", &Survey::is_symmetric);
}

void bind_choices(nb::module_& module) {
  using Part = std::optional<Constant>;
  nb::class_<Choices::Layer>(module, "LayerChoice")
      .def(nb::init<Part, Part, Part>(), nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def_rw("float_columns", &Choices::Layer::float_columns)
      .def_rw("float_weights", &Choices::Layer::float_weights)
      .def_rw("stays_float", &Choices::Layer::stays_float);
  nb::class_<Choices::Range>(module, "RangeChoice").def(nb::init<double, int, double, bool>());
  nb::class_<Choices>(module, "Choices")
      .def(nb::init<std::vector<Choices::Layer>, std::vector<Choices::Range>, std::vector<Part>>());
}

}  // namespace

void bind_calibration(nb::module_& module) {
  bind_survey(module);
  bind_choices(module);
  nb::enum_<Calibration::Stage>(module, "Stage")
      .value("floats", Calibration::Stage::kFloat)
      .value("peaks", Calibration::Stage::kPeaks)
      .value("survey", Calibration::Stage::kSurvey)
      .value("trial", Calibration::Stage::kTrial)
      .value("final", Calibration::Stage::kFinal);
  nb::class_<Calibration>(module, "Calibration")
      .def(nb::init<>())
      .def_rw("stage", &Calibration::stage)
      .def_rw("peaks", &Calibration::peaks, nb::arg().none())
      .def_rw("choices", &Calibration::choices, nb::arg().none())
      .def_ro("survey", &Calibration::survey, nb::rv_policy::copy);
  module.attr("TRIAL_INPUT") = kTrialInput;
}

}  // namespace pt2onnx::python
