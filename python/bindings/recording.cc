#include "recording.h"

#include "read/saved_data.h"
#include "source.h"

namespace pt2onnx::python {
namespace {

/// What a statement counts as in the limits that grow with a program's text.
constexpr int64_t kBytesPerStatement = 200;

class Places final : public SourceMap {
 public:
  explicit Places(nb::handle places) {
    for (const nb::handle place : places) {
      places_.push_back({nb::cast<std::string>(place[0]), nb::cast<int>(place[1]), nb::cast<std::string>(place[2])});
    }
  }

  Location locate(int32_t position) const override { return places_.at(position); }
  std::string_view module_of(int32_t position) const override { return places_.at(position).module_path; }

 private:
  std::vector<Location> places_;
};

DType recorded_dtype(nb::handle name) {
  const auto text = nb::cast<std::string>(name);
  if (const std::optional<DType> dtype = dtype_named(text)) return *dtype;
  throw Error(kUnsupportedUse, "the dtype `{}` is not supported", text);
}

class RecordingReader {
 public:
  Program read(nb::handle recording) {
    ExportedGraph graph{.allows_sizes_below_2 = false, .trusts_axes = nb::cast<bool>(recording.attr("trusts_axes"))};
    Function& main = graph.main;
    main.name = "forward";
    for (const nb::handle type : recording.attr("types")) main.variables.push_back({.recorded = type_of(type)});
    for (const nb::handle input : recording.attr("inputs")) add_input(graph, input);
    for (const auto [symbol, range] : nb::cast<nb::dict>(recording.attr("ranges"))) {
      graph.ranges.push_back(
          {nb::cast<std::string>(symbol), {nb::cast<int64_t>(range[0]), nb::cast<int64_t>(range[1])}});
    }
    graph.state = nb::cast<std::map<std::string, Ints>>(recording.attr("state"));
    for (const nb::handle constant : recording.attr("constants")) {
      const Expr target = operand(constant.attr("variable"));
      main.variables.at(target.variable).attribute = nb::cast<std::string>(constant.attr("name"));
      main.body.push_back({.targets = {target}, .value = {.literal = data_of(constant.attr("data"))}});
    }
    add_statements(main.body, recording.attr("body"));
    main.result = {.kind = Expr::Kind::kTuple};
    for (const nb::handle output : recording.attr("outputs")) {
      using Kind = ExportedGraph::Output::Kind;
      main.result.operands.push_back(operand(output.attr("value")));
      graph.outputs.push_back({nb::cast<bool>(output.attr("is_state")) ? Kind::kAssignment : Kind::kUser,
                               nb::cast<std::string>(output.attr("name"))});
    }
    int64_t text_bytes = kBytesPerStatement * statement_count_;
    for (const nb::handle path : recording.attr("scripts")) {
      const auto file = std::make_shared<const read::ModelFile>(nb::cast<std::string>(path));
      graph.scripts.emplace_back(file, &file->program());
      text_bytes += file->program().text_bytes;
    }
    Program program{.exported = std::move(graph),
                    .sources = std::make_shared<Places>(recording.attr("places")),
                    .text_bytes = text_bytes};
    program.torch_version = nb::cast<std::string>(recording.attr("torch_version"));
    return program;
  }

 private:
  static void add_input(ExportedGraph& graph, nb::handle input) {
    const auto index = nb::cast<int32_t>(input.attr("variable")[0]);
    graph.main.parameters.push_back({.name = nb::cast<std::string>(input.attr("name")), .variable = index});
    RecordedType type = *graph.main.variables.at(index).recorded;
    for (size_t axis = 0; axis < type.example.size(); ++axis) type.sizes[axis] = {.number = type.example[axis]};
    for (const auto [axis, symbol] : nb::cast<nb::dict>(input.attr("axes"))) {
      type.sizes.at(nb::cast<size_t>(axis)) = {.kind = SizeExpr::Kind::kSymbol,
                                               .symbol = nb::cast<std::string>(symbol[0])};
      graph.axis_names.emplace(nb::cast<std::string>(symbol[0]), nb::cast<std::string>(symbol[1]));
    }
    graph.main.variables[index].recorded = std::make_shared<const RecordedType>(std::move(type));
  }

  /// The example's sizes are only something to compare with: as `sizes` they would be taken for the truth.
  std::shared_ptr<const RecordedType> type_of(nb::handle type) {
    if (type.is_none()) return nullptr;
    std::shared_ptr<const RecordedType>& shared = types_[type.ptr()];
    if (shared) return shared;
    RecordedType result;
    if (nb::isinstance<nb::str>(type)) {
      using Kind = RecordedType::Kind;
      const auto name = nb::cast<std::string>(type);
      result.kind = name == "int" ? Kind::kInt : name == "float" ? Kind::kFloat : Kind::kBool;
    } else {
      result = {.dtype = recorded_dtype(type[0]), .example = nb::cast<Ints>(type[1])};
      result.sizes.assign(result.example.size(), {.kind = SizeExpr::Kind::kOther});
      for (const nb::handle stride : type[2]) result.strides.push_back({.number = nb::cast<int64_t>(stride)});
    }
    return shared = std::make_shared<const RecordedType>(std::move(result));
  }

  DataPtr data_of(nb::handle value) {
    PyObject* const object = value.ptr();
    if (value.is_none()) return none_;
    if (PyBool_Check(object)) return read::bool_data(object == Py_True);
    if (PyLong_Check(object)) {
      int64_t number = 0;
      if (!nb::try_cast(value, number)) refuse("an integer does not fit in 64 bits");
      DataPtr& shared = integers_[number];
      return shared ? shared : shared = read::int_data(number);
    }
    if (PyFloat_Check(object)) return read::float_data(PyFloat_AsDouble(object));
    if (PyUnicode_Check(object)) return read::string_data(nb::cast<std::string>(value));
    if (PyComplex_Check(object)) {
      return read::make_data({.kind = Data::Kind::kComplex,
                              .real = PyComplex_RealAsDouble(object),
                              .imaginary = PyComplex_ImagAsDouble(object)});
    }
    // A quantized tensor is a tuple of its integers and their parameters.
    const bool is_tensor = !PyList_Check(object);
    const nb::object first = PyTuple_Check(object) ? value[0] : nb::borrow(value);
    Data data =
        is_tensor ? read::tensor_data(storages_.view(nb::cast<const LiveTensor&>(first))) : Data{Data::Kind::kList};
    if (!PyList_Check(object) && !PyTuple_Check(object)) return read::make_data(std::move(data));
    for (size_t i = is_tensor ? 1 : 0; i < nb::len(value); ++i) data.items.push_back(data_of(value[i]));
    return read::make_data(std::move(data));
  }

  Expr operand(nb::handle value) {
    if (PyTuple_Check(value.ptr())) return {.kind = Expr::Kind::kVariable, .variable = nb::cast<int32_t>(value[0])};
    if (!PyList_Check(value.ptr())) return {.literal = data_of(value)};
    Expr list{.kind = Expr::Kind::kList};
    for (const nb::handle item : value) list.operands.push_back(operand(item));
    return list;
  }

  Statement call_statement(nb::handle call) {
    Statement statement;
    Expr arguments = operand(call.attr(arguments_));
    const nb::object name = call.attr(operator_);
    if (nb::len(name) == 0) {
      statement.value = std::move(arguments.operands.at(0));
    } else {
      Expr& value = statement.value;
      value = {.kind = Expr::Kind::kOperator,
               .name = nb::cast<std::string>(name),
               .operands = std::move(arguments.operands)};
      if (const nb::object overload = call.attr(overload_); !overload.is_none())
        value.overload = nb::cast<std::string>(overload);
      size_t position = 0;
      for (const nb::handle keyword : call.attr(keywords_))
        value.operands.at(position++).keyword = nb::cast<std::string>(keyword);
    }
    const nb::object targets = call.attr(targets_);
    if (targets.is_none()) return statement;
    Expr target = operand(targets);
    if (target.kind == Expr::Kind::kList) statement.kind = Statement::Kind::kUnpack;
    statement.targets = target.kind == Expr::Kind::kList ? std::move(target.operands) : std::vector{std::move(target)};
    return statement;
  }

  Statement compound_statement(nb::handle given) {
    const auto keyword = nb::cast<std::string>(given.attr("keyword"));
    Statement statement{.value = operand(given.attr("value"))};
    statement.kind = keyword == "if"    ? Statement::Kind::kIf
                     : keyword == "for" ? Statement::Kind::kFor
                                        : Statement::Kind::kWhile;
    if (keyword == "for") statement.targets = {operand(given.attr("index"))};
    add_statements(statement.body, given.attr("body"));
    add_statements(statement.otherwise, given.attr("otherwise"));
    return statement;
  }

  void add_statements(std::vector<Statement>& block, nb::handle statements) {
    block.reserve(block.size() + nb::len(statements));
    for (const nb::handle given : statements) {
      ++statement_count_;
      block.push_back(nb::hasattr(given, operator_) ? call_statement(given) : compound_statement(given));
      block.back().position = nb::cast<int32_t>(given.attr(position_));
    }
  }

  static nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

  nb::object operator_ = interned("operator");
  nb::object overload_ = interned("overload");
  nb::object arguments_ = interned("arguments");
  nb::object keywords_ = interned("keywords");
  nb::object targets_ = interned("targets");
  nb::object position_ = interned("position");
  DataPtr none_ = read::none_data();
  std::unordered_map<int64_t, DataPtr> integers_;
  std::unordered_map<PyObject*, std::shared_ptr<const RecordedType>> types_;
  LiveStorages storages_;
  int64_t statement_count_ = 0;
};

}  // namespace

Program recorded_program(nb::handle recording) { return RecordingReader().read(recording); }

}  // namespace pt2onnx::python
