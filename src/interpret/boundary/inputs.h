#pragma once

// Makes the graph's inputs, and the arguments that stand for them.

#include <map>
#include <set>
#include <string>

#include "interpret/boundary/state.h"
#include "interpret/interpret.h"
#include "interpret/operators/recorded.h"

namespace pt2onnx::interpreter {

Items exported_arguments(const ExportedGraph& graph, const InterpretOptions& options, RecordedSizes& sizes,
                         State& state);
/// The method to convert. Of its overloads, if it has any, that is the first which the inputs fit.
const Function& entry_method(const ScriptModule& module, const Class& type, const InterpretOptions& options);
/// For the parameters of a method after `self`. Those that keep their default are unset.
Items script_arguments(const ScriptModule& module, const Function& method, const InterpretOptions& options,
                       State& state);

/// What a dynamic axis is called unless the user names it.
std::string axis_name(const std::string& input, int64_t axis);

/// Hands out the names of inputs and outputs, each only once.
class Names {
 public:
  /// Keeps a name that the user chose for later. Throws if it is taken.
  void reserve(const std::string& name);
  /// The name, with a number if it is taken.
  std::string unique(const std::string& name);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int64_t> repeats_;
};

/// The names of the specs, reserved.
Names names_of(const std::vector<InputSpec>& specs);
void require_all_used(const std::vector<InputSpec>& specs, size_t used);

}  // namespace pt2onnx::interpreter
