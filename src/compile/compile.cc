#include "compile/compile.h"

#include <algorithm>
#include <filesystem>

#include "compile/inventory.h"
#include "compile/passes.h"
#include "compile/report.h"
#include "onnx/schemas.h"
#include "program/deferred_location.h"
#include "program/program_text.h"
#include "support/staged_file.h"

namespace pt2onnx {
namespace {

constexpr Code kUnchecked{"unchecked"};

#ifdef PT2ONNX_VERIFY_PASSES
constexpr bool kAlwaysVerifies = true;
#else
constexpr bool kAlwaysVerifies = false;
#endif

void write_text(const std::filesystem::path& path, const std::string& text) {
  std::error_code ignored;  // The file then says what is wrong.
  std::filesystem::create_directories(path.parent_path(), ignored);
  StagedFile file(path.string(), std::ssize(text));
  file.write(0, std::as_bytes(std::span(text)));
  StagedFile::commit({&file});
}

/// One run from a program to a graph that can be written.
class Compilation {
 public:
  Compilation(const Program& program, const CompileOptions& options) : options_(options) {
    if (!options.dump.empty()) dump("program", to_string(program));
    for (std::optional<StatePlan> plan = first_plan(program, options.interpret); plan;) {
      diagnostics = {};
      Builder builder(graph.emplace(), diagnostics, options.builder);
      try {
        plan = run_interpreter(program, *plan);
        if (!plan && !failed()) run_passes();
      } catch (const Error& error) {
        diagnostics.report(error);
        return;
      }
    }
  }

  bool failed() const { return diagnostics.has_errors(); }
  bool needs_newer_opset() const {
    return std::any_of(diagnostics.entries().begin(), diagnostics.entries().end(), [](const auto& entry) {
      return !entry.is_warning && entry.error.code().name == kOpsetTooOld.name;
    });
  }

  std::optional<Graph> graph;
  Diagnostics diagnostics;
  Interpretation interpretation;
  bool is_interpreted = false;

 private:
  std::optional<StatePlan> run_interpreter(const Program& program, const StatePlan& plan) {
    CustomHooks hooks(options_.custom, options_.target.opset);
    if (options_.custom.watched != nullptr) options_.custom.watched->clear();
    InterpretOptions options = options_.interpret;
    if (options_.custom.any()) options.hooks = &hooks;
    interpretation = interpret(program, options, plan);
    return interpretation.revised_plan;
  }

  void run_passes() {
    is_interpreted = true;
    after_pass("interpret");
    for (const Pass& pass : passes_for(options_)) {
      if (!pass.is_on) continue;
      pass.run(options_);
      if (failed()) return;
      contract_.has_no_complex |= pass.adds.has_no_complex;
      contract_.gone.insert(contract_.gone.end(), pass.adds.gone.begin(), pass.adds.gone.end());
      after_pass(pass.name);
    }
  }

  void after_pass(std::string_view name) {
    if (!options_.dump.empty()) dump(name, to_string(*graph));
    if (kAlwaysVerifies || !options_.dump.empty()) verify(*graph, contract_);
  }

  void dump(std::string_view name, const std::string& text) {
    write_text(std::filesystem::path(options_.dump) / fmt::format("{:02}-{}.txt", dumped_++, name), text);
  }

  const CompileOptions& options_;
  Contract contract_;
  int dumped_ = 0;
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
    if (main.outputs[i] && !graph.output_names.at(i).empty())
      report.outputs.push_back(describe(graph.output_names.at(i), main.outputs[i]));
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

void record_checks(const std::vector<Check>& checks, bool are_written, Report& report) {
  std::set<std::tuple<std::string, std::string, int>> seen;
  for (const Check& check : checks) {
    const Location where = resolved_location(check.location);
    const std::string condition = to_string(check.condition);
    if (!seen.emplace(condition, where.file, where.line).second) continue;
    if (are_written) {
      report.checks.push_back({condition, where.file, where.line});
    } else {
      record({Error(kUnchecked, "the file is right only if {}, and does not check that", condition), true}, where,
             report);
    }
  }
}

Findings findings_of(const Compilation& compilation, const Program& program) {
  const auto position = [&](const Location& at) { return at.sources == program.sources.get() ? at.position : -1; };
  Findings findings{.branches = compilation.interpretation.branches};
  for (const Check& check : compilation.interpretation.checks) {
    findings.checks.push_back({position(check.location), to_string(check.condition),
                               check.is_conditional ? "" : pinned_axis(check.condition)});
  }
  for (const Diagnostics::Entry& entry : compilation.diagnostics.entries()) {
    if (!entry.is_warning) findings.failures.push_back(position(entry.error.location()));
  }
  return findings;
}

}  // namespace

std::optional<OnnxModel> compile(const Program& program, const CompileOptions& options, Report& report,
                                 Findings* findings) {
  report.format = program.exported ? "pt2" : "torchscript";
  report.torch_version = program.torch_version;
  report.opset = options.target.opset;

  Compilation compilation(program, options);
  if (findings != nullptr) *findings = findings_of(compilation, program);
  record_operators(compilation.interpretation.operators, report);
  record_checks(compilation.interpretation.checks, options.builder.checks, report);
  for (const Diagnostics::Entry& entry : compilation.diagnostics.entries()) {
    record(entry, resolved_location(entry.error.location()), report);
  }
  if (compilation.failed()) {
    record_unfinished(*compilation.graph, report);
    if (compilation.needs_newer_opset()) report.oldest_opset = oldest_working_opset(program, options);
    advise_on_opset(report);
    return std::nullopt;
  }
  OnnxModel model(*compilation.graph, options.target.opset, options.model);
  record_model(model.summary(), report);
  return model;
}

std::optional<int> oldest_working_opset(const Program& program, CompileOptions options) {
  options.dump.clear();
  for (options.target.opset = kOldestOpset; options.target.opset <= newest_opset(); ++options.target.opset) {
    const Compilation compilation(program, options);
    if (!compilation.failed()) return options.target.opset;
    if (!compilation.is_interpreted && !compilation.needs_newer_opset()) break;
  }
  return std::nullopt;
}

}  // namespace pt2onnx
