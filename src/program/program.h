#pragma once

// The ATen-level program that every reader produces: functions of statements over numbered variables.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "program/data.h"
#include "support/error.h"

namespace pt2onnx::inline program {

struct Function;
struct Program;

/// A type as TorchScript spells it: `Tensor`, `List` with one argument, `__torch__.a.C`, and so on.
struct TypeName {
  std::string name;
  std::vector<TypeName> arguments = {};
};

/// An integer expression from torch.export. Sums, products, minima and maxima may have many operands.
struct SizeExpr {
  /// kOther stands for all else, such as what goes through floats: it says nothing about the size.
  enum class Kind : uint8_t { kNumber, kSymbol, kAdd, kMul, kFloorDiv, kMod, kMin, kMax, kOther };

  Kind kind = Kind::kNumber;
  int64_t number = 0;
  std::string symbol = {};
  std::vector<SizeExpr> operands = {};
};

/// What a capture recorded about a variable: a tensor's type, or a symbolic number's.
struct RecordedType {
  enum class Kind : uint8_t { kTensor, kInt, kFloat, kBool };

  Kind kind = Kind::kTensor;
  DType dtype = DType::kFloat32;
  std::vector<SizeExpr> sizes = {};    // An int has its one value here.
  std::vector<SizeExpr> strides = {};  // May be left empty.
  Ints example = {};                   // From the recorder: the sizes in its run, which ours have to reproduce.
};

struct Expr {
  enum class Kind : uint8_t {
    kVariable,  // `variable`
    kLiteral,   // `literal`; also weights and `CONSTANTS.cN`
    kList,      // `operands`
    kTuple,     // `operands`
    kDict,      // `operands`: keys and values in turn
    // `name` is `aten::add`, `prim::dtype`, `quantized::linear`, `higher_order::cond`, or for arithmetic on sizes
    // `operator::add`, `math::trunc`, `torch::sym_max`. Without an `overload` the arguments select one.
    // `prim::Guard(a, b = True)` says that what follows holds only if a equals b.
    kOperator,
    kBuiltin,    // `name(operands)`: int, float, bool, print, getattr, fork, annotate, isinstance, ... with `type`
    kGlobal,     // The function or class `name`, such as `__torch__.f`
    kSubgraph,   // `function`, as an argument of a higher-order operator
    kAttribute,  // `operands[0].name`
    kSubscript,  // `operands[0][operands[1]]`
    kCall,       // `operands[0](operands[1...])`; a method's callee is a kAttribute, and so is `C.__new__`
  };

  Kind kind = Kind::kLiteral;
  int32_t variable = 0;
  DataPtr literal = {};
  std::string name = {};
  std::optional<std::string> overload = {};  // Empty for the default overload.
  std::string keyword = {};                  // Set if this is an argument passed by name.
  std::vector<Expr> operands = {};
  std::shared_ptr<const TypeName> type = {};  // The type argument of a builtin; a tuple of types is a `Union`.
  std::shared_ptr<const Function> function = {};
};

struct Statement {
  enum class Kind : uint8_t {
    kAssign,  // `targets[0] = value`, or just `value` if there are no targets. A target is a variable or an attribute.
    kUnpack,  // `targets... = value`. A target that is a kList unpacks a result that is a list in turn.
    kIf,      // `if value: body else: otherwise`
    kFor,     // `for targets[0] in range(value): body`
    kWhile,   // `while value: body`
    kWith,    // `with value as targets[0]: body`; there may be no target
    kDefine,  // `targets[0] = value`, a nested def: its kSubgraph shares the variables of the enclosing function
  };

  Kind kind = Kind::kAssign;
  std::vector<Expr> targets = {};
  Expr value = {};
  std::vector<Statement> body = {};
  std::vector<Statement> otherwise = {};
  int32_t position = -1;  // For `SourceMap::locate`.
};

struct Parameter {
  std::string name;
  int32_t variable = 0;
  TypeName type = {};
  std::optional<Expr> default_value = {};
};

struct Variable {
  std::string name;
  std::shared_ptr<const RecordedType> recorded = {};
  std::string attribute = {};  // Set if it stands for a weight or another attribute of the model.
};

struct Function {
  std::string name;
  std::vector<Parameter> parameters = {};
  std::vector<Variable> variables = {};
  std::vector<Statement> body = {};
  Expr result = {};  // A tuple, for a graph of torch.export.
};

/// A trace saves a class for each module, so most methods repeat others. Those share one function.
struct Method {
  std::shared_ptr<const Function> function;
  int32_t position_shift = 0;  // From the function's positions to those of this copy.
};

struct Class {
  enum class Kind : uint8_t { kModule, kPlain, kNamedTuple, kEnum };

  Kind kind = Kind::kPlain;
  std::string name;
  std::vector<std::pair<std::string, TypeName>> fields = {};  // Of a NamedTuple.
  std::map<std::string, Expr> constants = {};                 // `Final` attributes, or an enum's members.
  std::vector<std::string> pre_hooks = {};                    // Names of methods.
  std::vector<std::string> hooks = {};
  std::map<std::string, Method, std::less<>> methods = {};
};

/// A program from torch.export or from the recorder. Weights are literals, assigned to their variables at the start of
/// the body.
struct ExportedGraph {
  struct Output {
    enum class Kind : uint8_t { kUser, kBufferMutation, kInputMutation, kAssignment };
    Kind kind = Kind::kUser;
    std::string name = {};  // A user output's dict keys, if it has any; else the changed attribute or input.
  };
  struct SymbolRange {
    std::string symbol;
    Range range;
  };

  Function main;                // Its parameters are the user's inputs, flattened, without those fixed at export.
  std::vector<Output> outputs;  // One for each item of `main.result`.
  std::vector<SymbolRange> ranges = {};
  /// torch.export takes every dynamic size to be at least 2 while it captures, and then runs the program on less too.
  bool allows_sizes_below_2 = true;
  /// Whether the ranges of the axes, and the ties between them, are what callers promise, and so need no checks.
  bool trusts_axes = false;
  std::vector<std::string> unreadable_guards = {};
  std::map<std::string, Ints> state = {};  // The attributes that are known to be state, as in `StatePlan`.
  std::vector<std::shared_ptr<const Program>> scripts = {};  // TorchScript that `script::call` runs, by position.
  std::map<std::string, std::string> axis_names = {};        // By symbol, where the user's names are known.
};

/// A TorchScript program.
struct ScriptModule {
  DataPtr root;
  int64_t version = 0;  // Selects the older meanings of some operators.
  std::unordered_map<std::string, Class> classes = {};
  std::map<std::string, Function> functions = {};
  std::set<std::string> assigned_attributes = {};  // The names that any code assigns to, on any object.
  DataPtr traced_inputs = {};  // A dict from a method's name to the list of its example arguments. May be null.
};

/// Finds where a statement came from. It may do its work only when first asked.
class SourceMap {
 public:
  virtual ~SourceMap() = default;
  virtual Location locate(int32_t position) const = 0;
  /// The path of the innermost module, where a capture has recorded it. This is always quick.
  virtual std::string_view module_of(int32_t /*position*/) const { return {}; }
};

/// Exactly one of `exported` and `script` is set.
struct Program {
  std::optional<ExportedGraph> exported = {};
  std::optional<ScriptModule> script = {};
  std::shared_ptr<const SourceMap> sources = {};
  std::string torch_version = {};  // If the file says.
  int64_t text_bytes = 0;  // Of its graph, or of its code and modules: what the work on it should be in proportion to.
};

}  // namespace pt2onnx::inline program
