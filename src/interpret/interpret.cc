#include "interpret/interpret.h"

#include "graph/builder.h"
#include "interpret/boundary/inputs.h"
#include "interpret/boundary/outputs.h"
#include "interpret/evaluator.h"
#include "interpret/values/containers.h"
#include "program/module_calls.h"

namespace pt2onnx::interpret {
namespace {

/// One run of a program, into the current builder's graph.
class Run {
 public:
  Run(const Program& program, const InterpretOptions& options, const StatePlan& plan)
      : options_(options),
        heap_(Budget(program.text_bytes)),
        state_(plan, options.state_as_io),
        cut_(options),
        evaluator_(program, options, state_, cut_) {
    Diagnostics& diagnostics = Builder::current().diagnostics();
    try {
      run(program);
      if (diagnostics.has_errors()) return;
      finish();
    } catch (const Raised& raised) {
      diagnostics.report(Error(kInvalidModel, "the model raises an exception for these inputs: {}", raised.message)
                             .help("check the inputs' dtypes and sizes, and that the model was saved after eval()")
                             .at(raised.location));
    } catch (const Poisoned&) {
      ensure(diagnostics.has_errors(), "a result failed, but nothing was reported");
    } catch (Error& error) {
      if (error.code().fault == Fault::kBadInput) throw;
      diagnostics.report(std::move(error));
    }
  }

  Interpretation result() && {
    result_.operators = std::move(evaluator_.operators().uses);
    result_.branches = std::move(evaluator_.flow().branches);
    return std::move(result_);
  }

 private:
  void run(const Program& program) {
    try {
      program.exported ? run(*program.exported, program.sources.get()) : run(*program.script);
    } catch (const Stopped&) {
      // The results are with the cut.
    }
    cut_.add_results(program, outputs_);
    cut_.finish(outputs_.values());
  }

  void finish() {
    result_.revised_plan = state_.revised_plan(outputs_.values());
    if (result_.revised_plan) return;
    for (const auto& [name, item] : state_.finish()) outputs_.add(item, name);
    outputs_.emit(options_.output_names);
    if (!Builder::current().diagnostics().has_errors()) result_.checks = finish_checks();
  }

  void run(const ExportedGraph& graph, const SourceMap* sources) {
    if (options_.method != "forward") throw Error(kBadArgument, "an exported program has only the method `forward`");
    const Items arguments = exported_arguments(graph, options_, evaluator_.operators().sizes, state_);
    if (cut_.is_wanted() && sources != nullptr)
      marked_ = with_marked_calls(graph.main, *sources, options_.start_at, options_.stop_after);
    const Items results = evaluator_.call(marked_ ? *marked_ : graph.main, arguments).items();
    if (results.size() != graph.outputs.size())
      throw Error(kBadFile, "the file is damaged: its outputs do not match its signature");
    std::vector<std::pair<std::string, Value>> updates;
    for (size_t i = 0; i < results.size(); ++i) {
      if (graph.outputs[i].kind == ExportedGraph::Output::Kind::kUser) {
        outputs_.add(results[i], graph.outputs[i].name);
      } else if (graph.outputs[i].kind == ExportedGraph::Output::Kind::kAssignment) {
        state_.assign(graph.outputs[i].name, results[i]);
      } else {
        updates.emplace_back(graph.outputs[i].name, operand_of(results[i]).value());
      }
    }
    for (const auto& [name, value] : updates) state_.update(name, value);
  }

  void run(const ScriptModule& module) {
    const Class& type = evaluator_.class_named(module.root->text);
    const Function& entry = entry_method(module, type, options_);
    const Items arguments = script_arguments(module, entry, options_, state_);
    outputs_.add(evaluator_.call_module(evaluator_.load(*module.root, ""), entry.name, arguments), "");
  }

  const InterpretOptions& options_;
  std::optional<Function> marked_;
  Heap heap_;
  State state_;
  Cut cut_;
  Evaluator evaluator_;
  Outputs outputs_;
  Interpretation result_;
};

}  // namespace

StatePlan first_plan(const Program& program, const InterpretOptions& options) {
  return program.exported && options.state_as_io != false ? StatePlan{program.exported->state} : StatePlan();
}

Interpretation interpret(const Program& program, const InterpretOptions& options, const StatePlan& plan) {
  return Run(program, options, plan).result();
}

}  // namespace pt2onnx::interpret
