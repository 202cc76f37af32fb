#include "compile/unused_options.h"

#include <algorithm>
#include <cctype>

#include "compile/report.h"

namespace pt2onnx {
namespace {

constexpr Code kUnusedOption{"unused-option"};

/// What is left of an operator's name when the usual slips are set aside: namespace, overload, case and underscores.
std::string gist_of(std::string_view name) {
  std::string gist;
  name.remove_prefix(name.rfind(':') + 1);
  for (const unsigned char letter : name.substr(0, name.find('.'))) {
    if (letter != '_') gist += static_cast<char>(std::tolower(letter));
  }
  return gist;
}

std::string advice_on_operator(const std::string& name, const Report& report) {
  std::string alike;
  for (const Report::Operator& use : report.operators) {
    if (gist_of(use.name) == gist_of(name)) alike += fmt::format("{}`{}`", alike.empty() ? "" : ", ", use.name);
  }
  if (alike.empty()) return "`pt2onnx inspect` lists the model's operators";
  return fmt::format("the model has {}; a lowering needs that name, an opset up to {}, and no later one in its place",
                     alike, report.opset);
}

bool has_port_of(const Report& report, std::initializer_list<std::string_view> dtypes) {
  const auto matches = [&](const Report::Tensor& port) {
    return std::count(dtypes.begin(), dtypes.end(), port.dtype) > 0;
  };
  return std::any_of(report.inputs.begin(), report.inputs.end(), matches) ||
         std::any_of(report.outputs.begin(), report.outputs.end(), matches);
}

bool has_axis(const Report& report, const std::string& name) {
  return std::any_of(report.inputs.begin(), report.inputs.end(), [&](const Report::Tensor& input) {
    return std::count(input.shape.begin(), input.shape.end(), name) > 0;
  });
}

}  // namespace

UnusedOptions::UnusedOptions(const ConvertOptions& given, CompileOptions& resolved)
    : given_(given),
      resolved_(resolved),
      is_used_(std::make_shared<std::vector<bool>>(resolved.custom.lowerings.size() - given.lowerings.size())) {
  for (size_t i = 0; i < is_used_->size(); ++i) {
    auto& lower = resolved.custom.lowerings[i].lower;
    lower = [inner = std::move(lower), is_used = is_used_, i](const custom::Call& call) {
      (*is_used)[i] = true;
      return inner(call);
    };
  }
}

void UnusedOptions::warn_of_example(const Program& program, Report& report) const {
  if (given_.example_inputs.empty() || program.script) return;
  warn(Error(kUnusedOption, "--example-inputs has no effect on a .pt2, which knows its inputs")
           .help("to name or pin a dynamic axis, use --input"),
       report);
}

void UnusedOptions::warn_of_others(const std::optional<onnx_format::OnnxModel>& model, Report& report) const {
  warn_of_lowerings(model.has_value(), report);
  if (!model) return;
  warn_of_names(report);
  for (const auto& [domain, version] : given_.custom_opsets) {
    if (model->summary().domains.contains(domain)) continue;
    warn(Error(kUnusedOption, "the custom opset `{}` has no effect: no node is of that domain", domain), report);
  }
  const auto is_int8 = [](const auto& entry) { return entry.first.starts_with("Int8"); };
  if (given_.caffe2_int8 && std::none_of(report.nodes.begin(), report.nodes.end(), is_int8)) {
    warn(Error(kUnusedOption, "--caffe2-int8 found nothing quantized").help("quantize the model in PyTorch first"),
         report);
  }
  if (resolved_.precision && has_port_of(report, {"float64", "bfloat16", "float16"}) &&
      !has_port_of(report, {"float32", to_string(resolved_.precision->dtype)})) {
    warn(Error(kUnusedOption, "--dtype narrows only float32, which no input or output of the model has")
             .help("change the model's dtype in PyTorch before saving it"),
         report);
  }
}

// A model that was refused may not have reached an operator that it has.
void UnusedOptions::warn_of_lowerings(bool is_converted, Report& report) const {
  if (!is_converted && report.operators.empty()) return;
  const std::vector<custom::Lowering>& lowerings = resolved_.custom.lowerings;
  for (size_t i = 0; i < is_used_->size(); ++i) {
    const std::string& name = lowerings[i].name;
    bool is_excused = (*is_used_)[i];
    for (size_t j = 0; j < is_used_->size(); ++j) {
      is_excused |= (*is_used_)[j] && lowerings[j].name == name && lowerings[j].since_opset != lowerings[i].since_opset;
    }
    const auto is_alike = [&](const Report::Operator& use) { return gist_of(use.name) == gist_of(name); };
    const auto is_missed = [&](const Report::Operator& use) { return !use.is_supported && is_alike(use); };
    if (is_excused || (!is_converted && std::none_of(report.operators.begin(), report.operators.end(), is_missed)))
      continue;
    warn(Error(kUnusedOption, "the lowering or mapping of `{}` was not used", name)
             .help("{}", advice_on_operator(name, report)),
         report);
  }
}

void UnusedOptions::warn_of_names(Report& report) const {
  for (const InputSpec& spec : resolved_.interpret.inputs) {
    for (const InputSpec::Axis& axis : spec.axes) {
      if (!spec.is_typed || axis.name.empty() || has_axis(report, axis.name)) continue;
      warn(Error(kUnusedOption, "no axis is called `{}`: the export tied that one to another", axis.name)
               .help("give both axes one name, or export the model again with an axis for each"),
           report);
    }
  }
  for (const std::string& name : given_.output_names) {
    if (name.find(',') == std::string::npos || report.outputs.size() <= given_.output_names.size()) continue;
    warn(Error(kUnusedOption, "`{}` names one output, and others keep their own names", name)
             .help("give --output-name once for each output"),
         report);
  }
}

}  // namespace pt2onnx
