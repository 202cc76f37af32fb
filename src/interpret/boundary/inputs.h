#pragma once

// Makes the graph's inputs, and the arguments that stand for them.

#include <deque>
#include <map>
#include <set>
#include <string>

#include "interpret/boundary/state.h"
#include "interpret/interpret.h"
#include "interpret/operators/recorded.h"

namespace pt2onnx::interpret {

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

/// Deals the specs out to the model's inputs. One that has an input's own name goes to that input, and the others go to
/// the remaining inputs in order.
class SpecDealer {
 public:
  SpecDealer(const std::vector<InputSpec>& specs, const std::vector<std::string>& own_names);

  bool is_named(const std::string& own_name) const { return named_.contains(own_name); }
  size_t positional_count() const { return positional_.size(); }
  /// The input's spec, which is empty if it has none, with a name and with all that it left out filled in.
  InputSpec take(const std::string& own_name, std::optional<DType> own_dtype, bool takes_positional = true);
  /// Throws if a spec is left.
  void finish() const;

 private:
  std::map<std::string, InputSpec> named_;
  std::deque<InputSpec> positional_;
  Names names_;
  size_t spec_count_;
  size_t input_count_ = 0;
};

}  // namespace pt2onnx::interpret
