#include "interpret/interpret.h"

#include "graph/builder.h"
#include "interpret/boundary/inputs.h"
#include "interpret/boundary/outputs.h"
#include "interpret/evaluator.h"
#include "interpret/values/containers.h"

namespace pt2onnx {
namespace interpreter {
namespace {

/// One run of a program, into the current builder's graph.
class Run {
 public:
  Run(const Program& program, const InterpretOptions& options, const StateInputs& state_inputs)
      : options_(options),
        heap_(Budget(program.text_bytes)),
        state_(state_inputs),
        evaluator_(program, options, state_) {
    Diagnostics& diagnostics = Builder::current().diagnostics();
    try {
      program.exported ? run(*program.exported) : run(*program.script);
      if (diagnostics.has_errors()) return;
      for (const auto& [name, item] : state_.finish(options.state_as_io)) outputs_.add(item, name);
      outputs_.emit(options.output_names);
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

  const State& state() const { return state_; }
  std::map<std::string, OperatorUse> uses() { return evaluator_.operators().uses; }

 private:
  void run(const ExportedGraph& graph) {
    if (options_.method != "forward") throw Error(kBadArgument, "an exported program has only the method `forward`");
    const Items arguments = exported_arguments(graph, options_, evaluator_.operators().sizes, state_);
    const Items results = evaluator_.call(graph.main, arguments).items();
    if (results.size() != graph.outputs.size())
      throw Error(kBadFile, "the file is damaged: its outputs do not match its signature");
    std::vector<std::pair<std::string, Value>> updates;
    for (size_t i = 0; i < results.size(); ++i) {
      if (graph.outputs[i].kind == ExportedGraph::Output::Kind::kUser) {
        outputs_.add(results[i], graph.outputs[i].name);
      } else {
        updates.emplace_back(graph.outputs[i].name, operand_of(results[i]).value());
      }
    }
    for (const auto& [name, value] : updates) state_.update(name, value);
  }

  void run(const ScriptModule& module) {
    const Class& type = evaluator_.class_named(module.root->text);
    const Function& entry = entry_method(module, type, options_);
    Items arguments = script_arguments(module, entry, options_, state_);
    const Item self = evaluator_.load(*module.root, "");
    const bool has_hooks = options_.method == "forward";
    for (const std::string& hook : has_hooks ? type.pre_hooks : std::vector<std::string>()) {
      const Item changed = evaluator_.call_method(self, hook, {Item::tuple(arguments)});
      if (!changed.is_none()) arguments = changed.is(Item::Kind::kTuple) ? changed.items() : Items{changed};
    }
    Item result = evaluator_.call_method(self, entry.name, arguments);
    for (const std::string& hook : has_hooks ? type.hooks : std::vector<std::string>()) {
      const Item changed = evaluator_.call_method(self, hook, {Item::tuple(arguments), result});
      if (!changed.is_none()) result = changed;
    }
    outputs_.add(result, "");
  }

  const InterpretOptions& options_;
  Heap heap_;
  State state_;
  Evaluator evaluator_;
  Outputs outputs_;
};

/// Only a run shows what a model changes, and what it changes may decide what else it does.
StateInputs find_state(const Program& program, const InterpretOptions& options) {
  StateInputs inputs;
  for (bool is_growing = true; is_growing;) {
    Graph graph;
    Diagnostics diagnostics;
    const Builder builder(graph, diagnostics, Builder::current().options());
    const Run run(program, options, inputs);
    is_growing = !diagnostics.has_errors() && run.state().extend(inputs);
  }
  return inputs;
}

}  // namespace
}  // namespace interpreter

std::map<std::string, OperatorUse> interpret(const Program& program, const InterpretOptions& options) {
  const interpreter::StateInputs state =
      options.state_as_io ? interpreter::find_state(program, options) : interpreter::StateInputs();
  return interpreter::Run(program, options, state).uses();
}

}  // namespace pt2onnx
