#include "quantize/calibration.h"

#include "bindings.h"

namespace pt2onnx::python {
namespace {

void bind_survey(nb::module_& module) {
  using Layer = quantize::Survey::Layer;
  nb::class_<quantize::WeightGrid>(module, "WeightGrid")
      .def_ro("bits", &quantize::WeightGrid::bits)
      .def_ro("least", &quantize::WeightGrid::least)
      .def_ro("greatest", &quantize::WeightGrid::greatest)
      .def_ro("block", &quantize::WeightGrid::block)
      .def_ro("has_signed_scales", &quantize::WeightGrid::has_signed_scales);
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
  nb::class_<quantize::Survey::Activation>(module, "SurveyedActivation")
      .def_ro("axis", &quantize::Survey::Activation::axis)
      .def_ro("group", &quantize::Survey::Activation::group)
      .def_ro("may_exempt_channels", &quantize::Survey::Activation::may_exempt_channels)
      .def_ro("may_scale_rows", &quantize::Survey::Activation::may_scale_rows)
      .def_ro("range_of", &quantize::Survey::Activation::range_of);
  // Copies, since the next compilation replaces the survey.
  nb::class_<quantize::Survey>(module, "Survey")
      .def_ro("layers", &quantize::Survey::layers, nb::rv_policy::copy)
      .def_ro("activations", &quantize::Survey::activations, nb::rv_policy::copy)
      .def_ro("is_free", &quantize::Survey::is_free)
      .def_ro("rounds_activations", &quantize::Survey::rounds_activations)
      .def_ro("is_symmetric", &quantize::Survey::is_symmetric);
}

void bind_choices(nb::module_& module) {
  using Part = std::optional<Constant>;
  nb::class_<quantize::Choices::Layer>(module, "LayerChoice")
      .def(nb::init<Part, Part, Part>(), nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def_rw("float_columns", &quantize::Choices::Layer::float_columns)
      .def_rw("float_weights", &quantize::Choices::Layer::float_weights)
      .def_rw("stays_float", &quantize::Choices::Layer::stays_float);
  nb::class_<quantize::Choices::Range>(module, "RangeChoice").def(nb::init<double, int, double, bool>());
  nb::class_<quantize::Choices>(module, "Choices")
      .def(nb::init<std::vector<quantize::Choices::Layer>, std::vector<quantize::Choices::Range>, std::vector<Part>>());
}

}  // namespace

void bind_calibration(nb::module_& module) {
  bind_survey(module);
  bind_choices(module);
  nb::enum_<quantize::Calibration::Stage>(module, "Stage")
      .value("floats", quantize::Calibration::Stage::kFloat)
      .value("peaks", quantize::Calibration::Stage::kPeaks)
      .value("survey", quantize::Calibration::Stage::kSurvey)
      .value("trial", quantize::Calibration::Stage::kTrial)
      .value("final", quantize::Calibration::Stage::kFinal);
  nb::class_<quantize::Calibration>(module, "Calibration")
      .def(nb::init<>())
      .def_rw("stage", &quantize::Calibration::stage)
      .def_rw("peaks", &quantize::Calibration::peaks, nb::arg().none())
      .def_rw("choices", &quantize::Calibration::choices, nb::arg().none())
      .def_ro("survey", &quantize::Calibration::survey, nb::rv_policy::copy);
  module.attr("TRIAL_INPUT") = quantize::kTrialInput;
}

}  // namespace pt2onnx::python
