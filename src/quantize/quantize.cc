#include "quantize/quantize.h"

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "graph/rewrite.h"
#include "optimize/weights.h"
#include "quantize/integer_steps.h"

namespace pt2onnx::quantize {
namespace {

using Stage = Calibration::Stage;

constexpr Code kNothingToQuantize{"nothing-to-quantize"};

void add_activations_as_outputs(const Placement& placement) {
  for (size_t i = 0; i < placement.activations.size(); ++i) {
    const Value value = cast(placement.activations[i].value, DType::kFloat32);
    Builder::current().add_output(fmt::format("pt2onnx_activation_{}", i), value);
  }
}

std::unordered_map<const Node*, const Placement::Step*> steps_by_end(const Placement& placement) {
  std::unordered_map<const Node*, const Placement::Step*> steps;
  for (const Placement::Step& step : placement.steps) steps[step.nodes.back()] = &step;
  return steps;
}

void replace_all(const Placement& placement, const Choices* choices) {
  IntegerSteps builder(placement, choices, IntegerSteps::Extent::kWholeModel);
  const auto steps = steps_by_end(placement);
  rewrite([&](const Node& node) -> Replacement {
    const auto step = steps.find(&node);
    const Value result = step != steps.end() ? builder.build(*step->second) : builder.adapt(node);
    return result ? Replacement{result} : Replacement();
  });
}

void replace_on_trial(const Placement& placement, const Choices* choices) {
  IntegerSteps builder(placement, choices, IntegerSteps::Extent::kOneLayer);
  const auto steps = steps_by_end(placement);
  const Value tried = Builder::current().add_input(kTrialInput, {DType::kInt64});
  rewrite([&](const Node& node) -> Replacement {
    const auto found = steps.find(&node);
    if (found == steps.end() || found->second->layer == kNoIndex) return {};
    const Placement::Step& step = *found->second;
    return branch(
        equal(tried, step.layer), [&] { return Values{builder.build(step)}; },
        [&] { return Values{builder.build_in_floats(step)}; });
  });
}

bool fit_together(const Choices& choices, const Survey& survey) {
  return choices.layers.size() == survey.layers.size() && choices.factors.size() == survey.is_free.size() &&
         choices.ranges.size() == (survey.rounds_activations ? survey.activations.size() : 0);
}

}  // namespace

void quantize_model(Quantization mode, const Profile& target, Calibration* calibration) {
  const Stage stage = calibration != nullptr ? calibration->stage : Stage::kFinal;
  const Choices* choices = calibration != nullptr && calibration->choices ? &*calibration->choices : nullptr;
  const Scheme scheme(mode, target, stage == Stage::kSurvey || choices != nullptr);
  optimize::restore_tied_weights();
  const Placement placement(Builder::current().graph(), scheme);
  if (calibration != nullptr) calibration->survey = placement.survey();
  if (stage == Stage::kSurvey) return add_activations_as_outputs(placement);
  ensure(choices == nullptr || fit_together(*choices, calibration->survey), "the calibration is of another graph");
  if (stage == Stage::kTrial) return replace_on_trial(placement, choices);
  if (placement.layers.empty()) {
    const bool lacks_inputs = mode == Quantization::kInt8 && choices == nullptr;
    warn(Error(kNothingToQuantize, "--quantize found no layer to quantize, so the model stays as it is")
             .help("{}", lacks_inputs ? "without --calibration, int8 covers only linear layers and embeddings"
                                      : "it covers the float weights of linear layers, convolutions and embeddings"));
  }
  replace_all(placement, choices);
}

}  // namespace pt2onnx::quantize
