#include "compile/compile.h"

#include <algorithm>

#include "compile/inventory.h"
#include "compile/report.h"
#include "legalize/caffe2.h"
#include "onnx/schemas.h"
#include "optimize/optimize.h"
#include "program/deferred_location.h"

namespace pt2onnx {
namespace {

/// One run from a program to a graph that can be written.
class Compilation {
 public:
  Compilation(const Program& program, const CompileOptions& options) {
    Builder builder(graph, diagnostics, options.builder);
    try {
      run_steps(program, options);
    } catch (const Error& error) {
      diagnostics.report(error);
    }
  }

  bool failed() const { return diagnostics.has_errors(); }
  bool needs_newer_opset() const {
    return std::any_of(diagnostics.entries().begin(), diagnostics.entries().end(), [](const auto& entry) {
      return !entry.is_warning && entry.error.code().name == kOpsetTooOld.name;
    });
  }

  Graph graph;
  Diagnostics diagnostics;
  std::map<std::string, OperatorUse> operators;
  bool is_interpreted = false;

 private:
  void run_steps(const Program& program, const CompileOptions& options) {
    CustomHooks hooks(options.custom, options.target.opset);
    InterpretOptions interpretation = options.interpret;
    if (options.custom.any()) interpretation.hooks = &hooks;
    operators = interpret(program, interpretation);
    if (failed()) return;
    is_interpreted = true;
    remove_complex();
    if (failed()) return;
    if (options.target.domains.contains(kCaffe2Domain)) use_caffe2_int8();
    if (options.optimize) optimize(options.target);
    if (options.float16) use_float16(*options.float16);
    keep_special_values(options.target);
    legalize(options.target);
    if (failed()) return;
    if (options.optimize) tidy();
    // Tidying keeps to operators that every opset has, but the user may be avoiding some of those.
    if (options.optimize && !options.target.avoid.empty()) legalize(options.target);
    respell(options.target);
  }
};

Report::Tensor describe(const ModelSummary::Port& port) {
  return {port.name, std::string(to_string(port.dtype)), port.shape, port.is_sequence};
}

Report::Tensor describe(const std::string& name, Value value) {
  Report::Tensor tensor{name, std::string(to_string(value.dtype())), {}, value.is_sequence()};
  for (const Dim size : value.shape()) tensor.shape.push_back(to_string(size));
  return tensor;
}

void record_model(const ModelSummary& summary, Report& report) {
  report.ir_version = summary.ir_version;
  for (const ModelSummary::Port& input : summary.inputs) report.inputs.push_back(describe(input));
  for (const ModelSummary::Port& output : summary.outputs) report.outputs.push_back(describe(output));
  report.nodes = summary.node_counts;
  report.weight_count = summary.weight_count;
  report.weight_bytes = summary.weight_bytes;
}

void record_unfinished(const Graph& graph, Report& report) {
  const Block& main = graph.main();
  for (const Value input : main.inputs) report.inputs.push_back(describe(input.data().name, input));
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    if (main.outputs[i]) report.outputs.push_back(describe(graph.output_names.at(i), main.outputs[i]));
  }
}

void advise_on_opset(Report& report) {
  if (!report.oldest_opset) return;
  for (Report::Diagnostic& diagnostic : report.diagnostics) {
    if (diagnostic.is_warning || diagnostic.code != kOpsetTooOld.name) continue;
    if (!diagnostic.help.empty()) diagnostic.help += '\n';
    diagnostic.help += fmt::format("the oldest opset at which the whole model converts is {}", *report.oldest_opset);
  }
}

}  // namespace

std::optional<OnnxModel> compile(const Program& program, const CompileOptions& options, Report& report) {
  report.format = program.exported ? "pt2" : "torchscript";
  report.torch_version = program.torch_version;
  report.opset = options.target.opset;

  Compilation compilation(program, options);
  record_operators(compilation.operators, report);
  for (const Diagnostics::Entry& entry : compilation.diagnostics.entries()) {
    record(entry, resolved_location(program, entry.error.location()), report);
  }
  if (compilation.failed()) {
    record_unfinished(compilation.graph, report);
    if (compilation.needs_newer_opset()) report.oldest_opset = oldest_working_opset(program, options);
    advise_on_opset(report);
    return std::nullopt;
  }
  OnnxModel model(compilation.graph, options.target.opset, options.model);
  record_model(model.summary(), report);
  return model;
}

std::optional<int> oldest_working_opset(const Program& program, CompileOptions options) {
  for (options.target.opset = kOldestOpset; options.target.opset <= newest_opset(); ++options.target.opset) {
    const Compilation compilation(program, options);
    if (!compilation.failed()) return options.target.opset;
    if (!compilation.is_interpreted && !compilation.needs_newer_opset()) break;
  }
  return std::nullopt;
}

}  // namespace pt2onnx
