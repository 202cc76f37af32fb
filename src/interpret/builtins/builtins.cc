#include "interpret/builtins/builtins.h"

#include <algorithm>

#include "graph/checks/checks.h"
#include "interpret/builtins/numbers.h"
#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {
namespace {

using Kind = Item::Kind;

struct Tables {
  BuiltinTable numbers = number_builtins();
  BuiltinTable strings = string_builtins();
  BuiltinTable lists = list_builtins();
  BuiltinTable dicts = dict_builtins();
  BuiltinTable tensors = tensor_builtins();
  BuiltinTable general = general_builtins();
};

const Tables& tables() {
  static const Tables kTables;
  return kTables;
}

/// Empty for the namespaces that hold no built-in operators.
std::string_view bare_name(std::string_view name) {
  if (name == "operator::pow") return "python_pow";
  for (const std::string_view prefix :
       {"aten::", "prim::", "operator::", "math::", "torch::", "builtins::", "profiler::"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name.find("::") == std::string_view::npos ? name : "";
}

const BuiltinTable* table_for(const Items& arguments) {
  const auto has = [&](Kind kind) {
    return std::any_of(arguments.begin(), arguments.end(), [&](const Item& item) { return item.is(kind); });
  };
  switch (arguments.empty() ? Kind::kNone : arguments.front().kind()) {
    case Kind::kNumber:
      if (has(Kind::kTensor)) return nullptr;
      return has(Kind::kList) ? &tables().lists : &tables().numbers;
    case Kind::kString:
      return &tables().strings;
    case Kind::kList:
    case Kind::kTuple:
      return &tables().lists;
    case Kind::kDict:
      return &tables().dicts;
    case Kind::kTensor:
      return &tables().tensors;
    default:
      return nullptr;
  }
}

Item nothing(const Arguments& /*arguments*/) { return {}; }
Item first(const Arguments& arguments) { return arguments[0]; }

/// The model's own. Inputs on which PyTorch raises need no check.
Item assertion(const Arguments& arguments) {
  if (truth_of(arguments[0]).is(0)) throw Raised{arguments.has(1) ? message_of(arguments[1]) : "an assertion fails"};
  return {};
}

/// The capture's, for whose other outcome the program holds nothing.
Item guard(const Arguments& arguments) {
  const bool has_outcome = arguments.has(1) && !arguments[1].is(Kind::kString);  // torch.export gives a message.
  const bool is_truth =
      !has_outcome || (arguments[1].is(Kind::kNumber) && arguments.number(1).kind() == Scalar::Kind::kBool);
  Condition condition =
      Condition::of((is_truth ? truth_of(arguments[0]) : are_equal(arguments[0], arguments[1])).as(DType::kBool));
  if (is_truth && has_outcome && !arguments.number(1).to_bool()) condition = !condition;
  condition = here(condition);
  check(condition);
  if (condition.is(false)) throw Raised{"the capture assumed something that does not hold"};
  return {};
}

bool is_same(const Arguments& arguments) {
  const Item& a = arguments[0].checked();
  const Item& b = arguments[1].checked();
  if (a.is_identical(b)) return true;
  if (a.kind() == b.kind() && a.is(Kind::kTensor) && a.tensor().rank() == b.tensor().rank() &&
      may_be_one(a.tensor().storage(), b.tensor().storage())) {
    throw Error(kUnknownAliasing, "whether these two tensors are one object depends on the inputs")
        .help("clone one of them before the test");
  }
  if (a.kind() == b.kind() && a.is(Kind::kNumber)) return compare_equal(a.number(), b.number()).to_bool();
  return false;
}

Item dict_of(const Arguments& arguments) {
  if (!arguments.has(0)) return new_dict({});
  if (arguments[0].is(Kind::kDict)) return new_dict(entries_of(arguments[0]));
  Items entries;
  for (const Item& pair : items_of(arguments[0]))
    entries.insert(entries.end(), {subscript(pair, 0), subscript(pair, 1)});
  return dict_with(entries);
}

}  // namespace

const Item& Arguments::operator[](size_t position) const {
  require(position < size(), "the operator is given too few arguments");
  return items_[position];
}

Scalar Arguments::number(size_t position) const { return number_of((*this)[position]); }

void BuiltinTable::add(std::initializer_list<std::string_view> names, Builtin builtin) {
  for (const std::string_view name : names) builtins_.emplace(name, builtin);
}

Builtin BuiltinTable::find(std::string_view name) const {
  const auto found = builtins_.find(name);
  return found == builtins_.end() ? nullptr : found->second;
}

Builtin find_builtin(std::string_view name, const Items& arguments) {
  const BuiltinTable* table = table_for(arguments);
  const Builtin specific = table != nullptr ? table->find(bare_name(name)) : nullptr;
  return specific != nullptr ? specific : tables().general.find(bare_name(name));
}

bool is_builtin_name(std::string_view name) {
  const Tables& all = tables();
  for (const BuiltinTable* table : {&all.numbers, &all.strings, &all.lists, &all.dicts, &all.tensors, &all.general}) {
    if (table->find(bare_name(name)) != nullptr) return true;
  }
  return false;
}

Item subscript(const Item& container, const Item& key) {
  const Items arguments{container.checked(), key};
  const Builtin builtin = find_builtin("__getitem__", arguments);
  require(builtin != nullptr, "{} has no items", describe_kind(container));
  return builtin(Arguments(arguments));
}

BuiltinTable general_builtins() {
  BuiltinTable table;
  table.add({"print", "Print", "_print", "warn", "set_grad_enabled", "_assert_tensor_metadata", "sym_constrain_range",
             "sym_constrain_range_for_size", "_make_dep_token", "_record_function_enter", "_record_function_enter_new",
             "_record_function_exit", "retain_grad", "_linalg_check_errors"},
            nothing);
  table.add({"wait", "awaitable_wait", "awaitable_nowait", "_unwrap_optional", "unchecked_unwrap_optional"}, first);
  table.add({"_assert", "_assert_async", "_functional_assert_async"}, assertion);
  table.add({"Guard", "_assert_scalar", "_functional_assert_scalar"}, guard);
  table.add({"RaiseException"}, [](const Arguments& a) -> Item { throw Raised{message_of(a[0])}; });
  table.add({"is_scripting"}, [](const Arguments&) -> Item { return true; });
  table.add({"is_grad_enabled", "is_autocast_enabled", "is_autocast_cpu_enabled", "has_torch_function",
             "_get_tracing_state", "_use_cudnn_rnn_flatten_weight"},
            [](const Arguments&) -> Item { return false; });
  table.add({"__is__"}, [](const Arguments& a) -> Item { return is_same(a); });
  table.add({"__isnot__"}, [](const Arguments& a) -> Item { return !is_same(a); });
  table.add({"bool", "Bool", "is_nonzero"}, [](const Arguments& a) -> Item { return truth_of(a[0]); });
  table.add({"__not__", "not_", "sym_not"}, [](const Arguments& a) -> Item { return negation(truth_of(a[0])); });
  table.add({"str"}, [](const Arguments& a) { return Item::string(text_of(a[0])); });
  table.add({"dict"}, dict_of);
  table.add({"EnumName"}, [](const Arguments& a) { return subscript(a[0], 0); });
  table.add({"EnumValue"}, [](const Arguments& a) { return subscript(a[0], 1); });
  return table;
}

}  // namespace pt2onnx::interpret
