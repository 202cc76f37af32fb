#include "read/pt2/graph_reader.h"

#include <algorithm>
#include <array>

#include "read/limits.h"
#include "read/pt2/size_expression.h"
#include "read/saved_data.h"

namespace pt2onnx::read {
namespace {

constexpr std::string_view kHigherOrder = "higher_order::";
constexpr int64_t kSerializedStrided = 7;

Expr literal(DataPtr data) { return {.literal = std::move(data)}; }

bool strip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// `torch.ops.aten.add.Tensor` is `aten::add` with the overload `Tensor`; `_operator.add` is `operator::add`.
Expr operator_named(std::string_view target) {
  Expr call{.kind = Expr::Kind::kOperator, .overload = ""};
  if (target.starts_with("torch._higher_order_ops.")) {
    call.name = fmt::format("{}{}", kHigherOrder, target.substr(target.rfind('.') + 1));
    return call;
  }
  const bool is_dispatched = strip(target, "torch.ops.");
  if (target.starts_with("_operator.")) target.remove_prefix(1);
  const size_t first = target.find('.');
  if (first == target.npos) damaged("`{}` is not the name of an operator", target);
  std::string_view name = target.substr(first + 1);
  if (const size_t second = name.find('.'); is_dispatched && second != name.npos) {
    if (name.substr(second + 1) != "default") call.overload = name.substr(second + 1);
    name = name.substr(0, second);
  }
  call.name.append(target.substr(0, first)).append("::").append(name);
  return call;
}

/// The form of a list's items, such as `as_int` for `as_ints`. Empty if the form is not a list's.
std::string_view item_form_of(std::string_view form) {
  if (form == "as_nested_tensors") return "as_tensors";
  if (form == "as_int_lists") return "as_ints";
  if (form == "as_float_lists") return "as_floats";
  return form.ends_with('s') ? form.substr(0, form.size() - 1) : "";
}

int64_t c10_layout(Json layout) {
  // In the serialiser's order, from 1: COO, CSR, CSC, BSR, BSC, MKL-DNN, strided.
  constexpr std::array<int64_t, 7> kLayouts = {1, 2, 4, 5, 6, 3, 0};
  if (layout.integer() < 1 || layout.integer() > kSerializedStrided) damaged("a tensor has an unknown layout");
  return kLayouts[layout.integer() - 1];
}

int64_t c10_memory_format(Json format) {
  // In the serialiser's order, from 1: contiguous, channels last, channels last 3-d, preserve.
  constexpr std::array<int64_t, 4> kFormats = {0, 2, 3, 1};
  if (format.integer() < 1 || format.integer() > std::ssize(kFormats)) damaged("it has an unknown memory format");
  return kFormats[format.integer() - 1];
}

std::string_view optional_text(const std::optional<Json>& object, std::string_view name) {
  const std::optional<Json> member = object ? object->find(name) : std::nullopt;
  return member ? member->string() : "";
}

/// Equal for equal tensor types, of which a graph has few.
std::string tensor_type_key(Json meta) {
  std::string key(1, static_cast<char>(serialized_dtype(meta["dtype"])));
  for (const std::optional<Json>& list : {meta.find("sizes"), meta.find("strides")}) {
    key += '|';
    if (!list) continue;
    for (const Json size : *list) {
      const Json value = size.choice();
      if (value.key() == "as_int") {
        key += std::to_string(value.integer());
      } else {
        const std::string_view text = value["expr_str"].string();
        key.append(std::to_string(text.size())).append(":").append(text);
      }
      key += ',';
    }
  }
  return key;
}

std::shared_ptr<const RecordedType> number_type(RecordedType::Kind kind, DType dtype,
                                                std::vector<SizeExpr> value = {}) {
  return std::make_shared<const RecordedType>(RecordedType{kind, dtype, std::move(value)});
}

}  // namespace

DType serialized_dtype(Json number) {
  using enum DType;
  constexpr std::array kFromOne = {kUInt8,   kInt8,      kInt16,     kInt32,      kInt64, kFloat16, kFloat32,
                                   kFloat64, kComplex32, kComplex64, kComplex128, kBool,  kBFloat16};
  constexpr std::array kFrom28 = {kUInt16,         kFloat8E4M3FN, kFloat8E5M2, kFloat8E4M3FNUZ,
                                  kFloat8E5M2FNUZ, kFloat8E8M0,   kUInt32,     kUInt64};
  if (number.kind() == Json::Kind::kString) {
    if (const std::optional<DType> named = dtype_named(number.string())) return *named;
    throw Error(kUnsupportedUse, "the dtype `{}` is not supported", number.string());
  }
  const int64_t value = number.integer();
  if (value >= 1 && value <= std::ssize(kFromOne)) return kFromOne[value - 1];
  if (value >= 28 && value < 28 + std::ssize(kFrom28)) return kFrom28[value - 28];
  throw Error(kBadFile, "the file uses an unknown dtype, number {}", value);
}

Expr GraphReader::variable(std::string_view name) {
  const uint64_t hash = std::hash<std::string_view>()(name);
  std::optional<int32_t> index =
      variables_.find(hash, [&](int32_t known) { return function_.variables[known].name == name; });
  if (!index) {
    index = static_cast<int32_t>(function_.variables.size());
    variables_.add(hash, *index);
    function_.variables.push_back({.name = std::string(name)});
  }
  return {.kind = Expr::Kind::kVariable, .variable = *index};
}

Expr GraphReader::integer(int64_t value) {
  DataPtr& shared = context_.integers[value];
  if (!shared) shared = int_data(value);
  return literal(shared);
}

Expr GraphReader::argument(Json argument) {
  const Json value = argument.choice();
  return single(value.key(), value);
}

Expr GraphReader::single(std::string_view form, Json value) {
  if (form == "as_tensor" || form == "as_custom_obj") return variable(value["name"].string());
  if (form == "as_int") return integer(value.integer());
  if (form == "as_name") return variable(value.string());
  if (form == "as_none") return literal(none_data());
  if (form == "as_bool") return literal(bool_data(value.boolean()));
  if (form == "as_float") return literal(float_data(value.number()));
  if (form == "as_string" || form == "as_operator") return literal(string_data(value.string()));
  if (form == "as_sym_int" || form == "as_sym_bool" || form == "as_sym_float" || form == "as_optional_tensor") {
    return argument(value);
  }
  if (form == "as_scalar_type") return integer(c10_number(serialized_dtype(value)));
  if (form == "as_layout") return integer(c10_layout(value));
  if (form == "as_memory_format") return integer(c10_memory_format(value));
  if (form == "as_device") return literal(string_data(value["type"].string()));
  if (form == "as_graph") return subgraph(value);
  if (form == "as_complex") {
    return literal(
        make_data({.kind = Data::Kind::kComplex, .real = value["real"].number(), .imaginary = value["imag"].number()}));
  }
  if (form == "as_string_to_argument") {
    Expr dict{.kind = Expr::Kind::kDict};
    for (const Json member : value) {
      dict.operands.push_back(literal(string_data(member.key())));
      dict.operands.push_back(argument(member));
    }
    return dict;
  }
  // Lists of mixed items come from the Python package, which is not bound to the serialiser's forms.
  if (form == "as_argument") return argument(value);
  if (const std::string_view item_form = item_form_of(form); !item_form.empty()) return list(item_form, value);
  throw Error(kBadFile, "the file has an argument of the unknown form `{}`", form);
}

Expr GraphReader::list(std::string_view item_form, Json items) {
  Expr result{.kind = Expr::Kind::kList};
  result.operands.reserve(items.size());
  for (const Json item : items) result.operands.push_back(single(item_form, item));
  return result;
}

Expr GraphReader::subgraph(Json value) {
  const Json graph = value["graph"];
  GraphReader reader(context_);
  Function& function = reader.function();
  function.name = value["name"].string();
  for (const Json input : graph["inputs"]) {
    const Expr bound = reader.argument(input);
    const int32_t index = (bound.kind == Expr::Kind::kVariable ? bound : reader.variable("")).variable;
    function.parameters.push_back({.name = function.variables[index].name, .variable = index});
  }
  reader.add_contents(graph);
  return {.kind = Expr::Kind::kSubgraph, .function = std::make_shared<const Function>(std::move(function))};
}

/// What the serialiser writes as a literal here still takes a place, so it gets a variable that nothing reads.
Expr GraphReader::target(Json output) {
  Expr result = argument(output);
  const auto make_assignable = [&](Expr& part) {
    if (part.kind != Expr::Kind::kVariable) part = variable("");
  };
  if (result.kind == Expr::Kind::kList) {
    std::for_each(result.operands.begin(), result.operands.end(), make_assignable);
  } else {
    make_assignable(result);
  }
  return result;
}

void GraphReader::set_targets(Statement& statement, const std::vector<Json>& outputs) {
  const size_t count = outputs.size();
  if (count == 0 || (count == 1 && (*outputs.begin()).choice().key() == "as_none")) return;
  // A higher-order operator gives a flat tuple, however the file's version groups its results.
  const bool is_higher_order = statement.value.name.starts_with(kHigherOrder);
  if (count > 1 || is_higher_order) statement.kind = Statement::Kind::kUnpack;
  for (const Json output : outputs) {
    Expr part = target(output);
    if (part.kind == Expr::Kind::kList && (count == 1 || is_higher_order)) {
      statement.kind = Statement::Kind::kUnpack;
      std::move(part.operands.begin(), part.operands.end(), std::back_inserter(statement.targets));
    } else {
      statement.targets.push_back(std::move(part));
    }
  }
}

void GraphReader::add_node(Json node) {
  kGraphNodes.check(++context_.node_count);
  std::string_view target = node["target"].string();
  std::vector<Json> inputs = node["inputs"].items();
  std::vector<Json> outputs = node["outputs"].items();
  // It takes a token and an operator before that operator's arguments, and gives a token before its results.
  if (target.ends_with("higher_order.with_effects") && inputs.size() >= 2 && !outputs.empty()) {
    function_.body.push_back({.targets = {this->target(outputs.front())}, .value = literal(none_data())});
    target = inputs[1]["arg"].choice().string();
    inputs.erase(inputs.begin(), inputs.begin() + 2);
    outputs.erase(outputs.begin());
  }
  Statement statement{.value = operator_named(target)};
  statement.value.operands.reserve(inputs.size());
  for (const Json input : inputs) {
    Expr& operand = statement.value.operands.emplace_back(argument(input["arg"]));
    if (target.starts_with("torch.ops.")) operand.keyword = input["name"].string();
  }
  set_targets(statement, outputs);
  const std::optional<Json> metadata = node.find("metadata");
  statement.position =
      context_.sources->add(optional_text(metadata, "stack_trace"), optional_text(metadata, "nn_module_stack"));
  function_.body.push_back(std::move(statement));
}

SizeExpr GraphReader::size(Json size) {
  const Json value = size.choice();
  if (value.key() == "as_int") return {.number = value.integer()};
  const std::string_view text = value["expr_str"].string();
  auto found = context_.sizes.find(text);
  if (found == context_.sizes.end()) found = context_.sizes.emplace(text, parse_size_expression(text)).first;
  return found->second;
}

std::vector<SizeExpr> GraphReader::sizes(Json list) {
  const size_t rank = list.size();
  kTensorRank.check(static_cast<int64_t>(rank));
  std::vector<SizeExpr> result;
  result.reserve(rank);
  for (const Json item : list) result.push_back(size(item));
  return result;
}

void GraphReader::record(std::string_view name, std::shared_ptr<const RecordedType> type) {
  const int32_t index = variable(name).variable;
  function_.variables[index].recorded = std::move(type);
}

RecordedType GraphReader::tensor_type(Json meta) {
  RecordedType type{.dtype = serialized_dtype(meta["dtype"]), .sizes = sizes(meta["sizes"])};
  if (const auto strides = meta.find("strides"); strides && strides->size() == type.sizes.size()) {
    type.strides = sizes(*strides);
  }
  for (const SizeExpr& extent : type.sizes) {
    if (extent.kind == SizeExpr::Kind::kNumber && extent.number < 0) damaged("`{}` has a negative size", meta.key());
  }
  return type;
}

void GraphReader::add_tensor_type(Json meta) {
  std::shared_ptr<const RecordedType>& type = context_.tensor_types[tensor_type_key(meta)];
  if (!type) type = std::make_shared<const RecordedType>(tensor_type(meta));
  record(meta.key(), type);
}

void GraphReader::add_contents(Json graph) {
  for (const Json node : graph["nodes"]) add_node(node);
  for (const Json meta : graph["tensor_values"]) add_tensor_type(meta);
  for (const Json value : graph["sym_int_values"]) {
    record(value.key(), number_type(RecordedType::Kind::kInt, DType::kInt64, {size(value)}));
  }
  for (const Json value : graph["sym_bool_values"]) {
    record(value.key(), number_type(RecordedType::Kind::kBool, DType::kBool));
  }
  if (const auto floats = graph.find("sym_float_values")) {
    for (const Json value : *floats) record(value.key(), number_type(RecordedType::Kind::kFloat, DType::kFloat64));
  }
  function_.result = {.kind = Expr::Kind::kTuple};
  for (const Json output : graph["outputs"]) function_.result.operands.push_back(argument(output));
}

}  // namespace pt2onnx::read
