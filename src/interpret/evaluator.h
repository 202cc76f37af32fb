#pragma once

// Walks a program's functions. Whatever is known is decided on the way, and the rest becomes graph nodes.

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "interpret/boundary/cut.h"
#include "interpret/boundary/state.h"
#include "interpret/control/flow.h"
#include "interpret/operators/caller.h"
#include "interpret/values/saved.h"
#include "support/temporarily.h"

namespace pt2onnx::interpret {

class Evaluator {
 public:
  Evaluator(const Program& program, const InterpretOptions& options, State& state, Cut& cut);

  /// Unset and missing arguments take their parameters' defaults.
  Item call(const Function& function, const Items& arguments, int32_t position_shift = 0);
  Item call_method(const Item& self, std::string_view name, Items arguments);
  /// As Python calls a method of a module: `forward` with the module's hooks.
  Item call_module(const Item& self, const std::string& name, Items arguments);
  /// Saved data as an item. Objects are set up as unpickling does, and tensors are named by their `path`.
  Item load(const Data& data, const std::string& path);
  const Class& class_named(const std::string& name) const;

  OperatorCaller& operators() { return operators_; }
  ControlFlow& flow() { return flow_; }

 private:
  struct Frame {
    const Function* function = nullptr;
    std::vector<Cell>* variables = nullptr;
    std::string module_path = {};
    int32_t position_shift = 0;
    int32_t position = -1;  // Of the statement being run.
    const Function* nested_function = nullptr;
  };

  /// A TorchScript program that a recorded one calls.
  struct Script {
    std::unique_ptr<Evaluator> evaluator;
    Item root;
  };

  // statements.cc
  Item run_body(const Function& function);
  void run(const std::vector<Statement>& block);
  void run(const Statement& statement);
  void run_assignment(const Statement& statement);
  void run_module_mark(const Expr& mark);
  void run_if(const Statement& statement);
  void run_for(const Statement& statement);
  void run_while(const Statement& statement);
  void run_with(const Statement& statement);
  void assign(const Expr& target, const Item& item);
  void unpack_into(const std::vector<Expr>& targets, const Item& item);
  void give_up(const Statement& statement);
  Cell& variable(int32_t index) const;

  // expressions.cc
  Item evaluate(const Expr& expr, const std::vector<Expr>& targets = {});
  Item apply(const Expr& expr, const Items& operands, const std::vector<Expr>& targets);
  Item apply_operator(const Expr& expr, const Items& operands, const std::vector<Expr>& targets);
  Item apply_builtin(const Expr& expr, const Items& operands, const std::vector<Expr>& targets);
  Item apply_call(const Expr& expr, const Items& operands);
  Item call_item(const Item& callee, const Items& arguments);
  Item call_script(const Items& arguments);
  Item attribute_of(const Item& owner, const std::string& name);
  /// Reports a failure at the current statement, and returns whether there was none.
  bool attempt(const std::string& operator_name, FunctionRef<void()> action);
  /// Whether code was skipped after an error, so that what the model seems to get wrong may be right.
  bool has_given_up() const;

  // load.cc
  const Function* function_named(const std::string& name) const;
  Item load_object(const Data& data, const std::string& path);
  Item enum_member(const Class& type, const Item& value);
  Item load_literal(const Data& data);

  const Program& program_;
  const InterpretOptions& options_;
  State& state_;
  Cut& cut_;
  OperatorCaller operators_;
  ControlFlow flow_;
  SavedTensors tensors_;
  std::unordered_map<const Data*, Item> loaded_;
  std::map<int64_t, Script> scripts_;
  Frame* frame_ = nullptr;
  int64_t unrolled_ = 1;  // How many copies the enclosing unrolled loops make of the current statement.
  bool has_skipped_code_ = false;
};

/// Runs one of torch.export's operators that take subgraphs. `name` has no namespace.
Item call_higher_order(Evaluator& evaluator, std::string_view name, const Items& arguments);

/// Whether the item is of a type, as far as a look at its first parts shows.
bool has_type(const Item& item, const TypeName& type);

}  // namespace pt2onnx::interpret
