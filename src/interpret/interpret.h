#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/checks/checks.h"
#include "lower/operand.h"
#include "program/input_spec.h"
#include "program/program.h"

namespace pt2onnx::interpret {

/// An operator call, as hooks see it.
struct OperatorCall {
  std::string name;  // Such as `aten::add`.
  std::string overload;
  /// With a known schema: all its arguments, defaults filled in. Without: as given, unnamed where positional.
  std::vector<std::string> argument_names;
  lower::Operands arguments;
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
  virtual std::optional<lower::Operand> lower(const OperatorCall& call) = 0;
};

struct InterpretOptions {
  std::vector<InputSpec> inputs = {};
  std::vector<std::string> output_names = {};
  DataPtr example_inputs = {};
  std::string method = "forward";
  std::optional<bool> state_as_io = {};  // As in ConvertOptions.
  bool opaque_weights = false;  // Users may replace parameters and buffers, so nothing may rely on their values.
  OperatorHooks* hooks = nullptr;
  std::vector<std::string> start_at = {};  // The paths of modules.
  std::vector<std::string> stop_after = {};
};

struct OperatorUse {
  int64_t count = 0;
  bool is_supported = true;
};

/// The attributes that are inputs and outputs of the graph. Only a run shows what a model changes, and what it changes
/// may decide what else it does, so a plan grows over several runs. Then it loses what reaches no result.
struct StatePlan {
  static constexpr int64_t kDynamic = -1;

  std::map<std::string, Ints> inputs = {};  // With their sizes.
  bool is_final = false;
};

StatePlan first_plan(const Program& program, const InterpretOptions& options);

struct Interpretation {
  std::map<std::string, OperatorUse> operators = {};
  std::vector<Check> checks = {};
  std::set<std::string> branches = {};  // The conditions of the branches that the inputs' sizes decide.
  /// If this is set, the graph is of no use, and the program has to be run again with this plan.
  std::optional<StatePlan> revised_plan = {};
};

/// Runs the program on symbolic inputs, building the graph of `Builder::current()`. Problems in the model go to the
/// builder's diagnostics and the run goes on; bad options throw.
Interpretation interpret(const Program& program, const InterpretOptions& options, const StatePlan& plan = {});

}  // namespace pt2onnx::interpret
