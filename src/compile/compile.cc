#include "compile/compile.h"

#include <algorithm>

#include "compile/inventory.h"
#include "compile/passes.h"
#include "compile/report.h"
#include "onnx/schemas.h"
#include "program/deferred_location.h"
#include "program/program_text.h"
#include "support/paths.h"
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
  /// `survey` sees the interpreted graph, before any pass has.
  Compilation(const Program& program, const CompileOptions& options, const std::function<void()>& survey = {})
      : options_(options) {
    if (!options.dump.empty()) dump("program", to_string(program));
    for (std::optional<interpret::StatePlan> plan = first_plan(program, options.interpret); plan;) {
      diagnostics = {};
      Builder builder(graph.emplace(), diagnostics, options.builder);
      try {
        plan = run_interpreter(program, *plan);
        if (!plan && !failed() && survey) survey();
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
      return !entry.is_warning && entry.error.code().name == legalize::kOpsetTooOld.name;
    });
  }

  std::optional<Graph> graph;
  Diagnostics diagnostics;
  interpret::Interpretation interpretation;

 private:
  std::optional<interpret::StatePlan> run_interpreter(const Program& program, const interpret::StatePlan& plan) {
    hooks::CustomHooks hooks(options_.custom, options_.target.opset);
    if (options_.custom.watched != nullptr) options_.custom.watched->clear();
    interpret::InterpretOptions options = options_.interpret;
    if (options_.custom.any()) options.hooks = &hooks;
    interpretation = interpret::interpret(program, options, plan);
    return interpretation.revised_plan;
  }

  void run_passes() {
    after_pass("interpret");
    const std::vector<Pass> passes = passes_for(options_);
    if (!options_.is_probe) return run_passes(passes, options_);
    const auto is_quantize = [](const Pass& pass) { return pass.name == kQuantizePass; };
    const auto shared = std::find_if(passes.begin(), passes.end(), is_quantize) - passes.begin() + 1;
    run_passes(std::span(passes).first(shared), options_);
    const CompileOptions probe = probe_options(options_);
    const std::vector<Pass> rest = passes_for(probe);
    if (!failed()) run_passes(std::span(rest).subspan(shared), probe);
  }

  void run_passes(std::span<const Pass> passes, const CompileOptions& options) {
    for (const Pass& pass : passes) {
      if (!pass.is_on) continue;
      pass.run(options);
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
    write_text(as_path(options_.dump) / fmt::format("{:02}-{}.txt", dumped_++, name), text);
  }

  const CompileOptions& options_;
  Contract contract_;
  int dumped_ = 0;
};

Report::Tensor describe(const onnx_format::ModelSummary::Port& port) {
  return {port.name, std::string(to_string(port.dtype)), port.shape, port.is_sequence};
}

Report::Tensor describe(const std::string& name, Value value) {
  Report::Tensor tensor{name, std::string(to_string(value.dtype())), {}, value.is_sequence()};
  for (const Dim size : value.shape()) tensor.shape.push_back(to_string(size));
  return tensor;
}

void record_model(const onnx_format::ModelSummary& summary, Report& report) {
  report.ir_version = summary.ir_version;
  for (const onnx_format::ModelSummary::Port& input : summary.inputs) report.inputs.push_back(describe(input));
  for (const onnx_format::ModelSummary::Port& output : summary.outputs) report.outputs.push_back(describe(output));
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
    if (diagnostic.is_warning || diagnostic.code != legalize::kOpsetTooOld.name) continue;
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

std::optional<Error> first_error(const Diagnostics& diagnostics) {
  for (const Diagnostics::Entry& entry : diagnostics.entries()) {
    if (!entry.is_warning) return entry.error;
  }
  return std::nullopt;
}

/// Runs the passes on the interpreted graph of `Builder::current()`, and leaves that as it was.
std::optional<Error> failure_with(const Program& program, CompileOptions options) {
  options.dump.clear();
  // Users' lowerings may write other nodes for another opset.
  if (options.custom.any()) return first_error(Compilation(program, options).diagnostics);
  Builder& builder = Builder::current();
  std::optional<Error> failure;
  builder.try_out([&] {
    try {
      for (const Pass& pass : passes_for(options)) {
        if (pass.is_on && !builder.diagnostics().has_errors()) pass.run(options);
      }
      failure = first_error(builder.diagnostics());
    } catch (const Error& error) {
      failure = error;
    }
  });
  return failure;
}

std::optional<int> oldest_working_opset(const Program& program, CompileOptions options) {
  Profile& target = options.target;
  for (target.opset = target.oldest_opset; target.opset <= std::min(target.newest_opset, onnx_format::newest_opset());
       ++target.opset) {
    if (!failure_with(program, options)) return target.opset;
  }
  return std::nullopt;
}

std::vector<Report::Target> try_targets(const Program& program, CompileOptions options) {
  std::vector<Report::Target> targets;
  const std::vector<std::string> avoid = options.target.avoid;
  for (const std::string& name : target_names()) {
    options.target = built_in_profile(name);
    options.target.avoid = avoid;
    const std::optional<Error> failure = failure_with(program, options);
    targets.push_back({name, !failure, failure ? failure->message() : ""});
  }
  return targets;
}

/// After a conversion that failed for its opset.
std::optional<int> find_oldest_opset(const Program& program, CompileOptions options) {
  if (options.custom.any()) return oldest_working_opset(program, options);
  options.dump.clear();
  std::optional<int> oldest;
  const Compilation again(program, options, [&] { oldest = oldest_working_opset(program, options); });
  return oldest;
}

std::optional<onnx_format::OnnxModel> compile_with(const Program& program, const CompileOptions& options,
                                                   Report& report, Findings* findings,
                                                   const std::function<void()>& survey) {
  report.format = program.exported ? "pt2" : "torchscript";
  report.torch_version = program.torch_version;
  report.opset = options.target.opset;

  Compilation compilation(program, options, survey);
  if (findings != nullptr) *findings = findings_of(compilation, program);
  record_operators(compilation.interpretation.operators, report);
  record_checks(compilation.interpretation.checks, options.builder.checks, report);
  for (const Diagnostics::Entry& entry : compilation.diagnostics.entries()) {
    record(entry, resolved_location(entry.error.location()), report);
  }
  if (compilation.failed()) {
    record_unfinished(*compilation.graph, report);
    if (compilation.needs_newer_opset() && report.targets.empty())
      report.oldest_opset = find_oldest_opset(program, options);
    advise_on_opset(report);
    return std::nullopt;
  }
  onnx_format::OnnxModel model(*compilation.graph, options.target.opset, options.model);
  record_model(model.summary(), report);
  return model;
}

}  // namespace

std::optional<onnx_format::OnnxModel> compile(const Program& program, const CompileOptions& options, Report& report,
                                              Findings* findings) {
  return compile_with(program, options, report, findings, {});
}

std::optional<onnx_format::OnnxModel> compile_and_survey(const Program& program, const CompileOptions& options,
                                                         Report& report) {
  return compile_with(program, options, report, nullptr, [&] {
    report.oldest_opset = oldest_working_opset(program, options);
    report.targets = try_targets(program, options);
  });
}

}  // namespace pt2onnx
