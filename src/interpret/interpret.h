#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "lower/operand.h"
#include "program/input_spec.h"
#include "program/program.h"

namespace pt2onnx {

/// An operator call, as hooks see it.
struct OperatorCall {
  std::string name;  // Such as `aten::add`.
  std::string overload;
  /// With a known schema: all its arguments, defaults filled in. Without: as given, unnamed where positional.
  std::vector<std::string> argument_names;
  Operands arguments;
  std::vector<ValueType> recorded_results;  // Empty for TorchScript.
  bool has_builtin_lowering = false;
};

/// Lets the layers above supply lowerings, and watch results.
class OperatorHooks {
 public:
  virtual ~OperatorHooks() = default;
  /// Whether `lower` should be asked about this operator, ahead of the built-in lowering.
  virtual bool wants(const std::string& name, const std::string& overload, bool has_builtin_lowering) = 0;
  /// None leaves the call to the built-in lowering.
  virtual std::optional<Operand> lower(const OperatorCall& call) = 0;
  /// Sees each tensor that a statement of the main graph assigns to a variable.
  virtual void observe(const std::string& /*variable*/, Value /*value*/) {}
};

struct InterpretOptions {
  std::vector<InputSpec> inputs = {};
  std::vector<std::string> output_names = {};
  DataPtr example_inputs = {};
  std::string method = "forward";
  bool state_as_io = false;     // Each changed buffer or input becomes an input and an output.
  bool opaque_weights = false;  // Users may replace parameters and buffers, so nothing may rely on their values.
  OperatorHooks* hooks = nullptr;
};

struct OperatorUse {
  int64_t count = 0;
  bool is_supported = true;
};

/// Runs the program on symbolic inputs, building the graph of `Builder::current()`. Problems in the model go to the
/// builder's diagnostics and the run goes on; bad options throw. Returns the tensor operators that it met.
std::map<std::string, OperatorUse> interpret(const Program& program, const InterpretOptions& options);

}  // namespace pt2onnx
