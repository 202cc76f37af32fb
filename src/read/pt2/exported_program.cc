#include "read/pt2/exported_program.h"

#include <algorithm>
#include <array>

#include "read/archive.h"
#include "read/limits.h"
#include "read/pickle_names.h"
#include "read/pt2/graph_reader.h"
#include "read/pt2/guards.h"
#include "read/pt2/pytree.h"
#include "read/pt2/size_expression.h"
#include "read/saved_data.h"

namespace pt2onnx::read {
namespace {

using Version = std::pair<int64_t, int64_t>;

constexpr Version kOldestSchema = {5, 1};
constexpr Version kNewestSchema = {8, 20};

Version schema_version(Json root) {
  const Json version = root["schema_version"];
  if (version.kind() != Json::Kind::kObject) return {version.integer(), 0};
  return {version["major"].integer(), version["minor"].integer()};
}

[[noreturn]] void reject_newer(Version version, std::string_view detail) {
  throw Error(kBadFile, "the file has schema {}.{}, newer than the {}.{} that this pt2onnx knows{}", version.first,
              version.second, kNewestSchema.first, kNewestSchema.second, detail)
      .help("upgrade pt2onnx, or call `pt2onnx.export(torch.export.load(path), (), \"model.onnx\")` in Python");
}

void check_schema(Version version) {
  if (version.first > kNewestSchema.first) reject_newer(version, "");
  if (version >= kOldestSchema) return;
  throw Error(kBadFile, "this .pt2 file is from an early PyTorch, whose format was not yet stable")
      .help(
          "export the model again with PyTorch 2.4 or newer:\n"
          "  torch.export.save(torch.export.export(model.eval(), example_args), \"model.pt2\")");
}

/// The names that the pytrees give to the user's inputs and outputs, in order.
struct LeafNames {
  std::vector<InputLeaf> inputs;
  std::vector<std::string> outputs;
};

LeafNames leaf_names(Json module) {
  for (const Json call : module["module_call_graph"]) {
    const std::optional<Json> signature = call.find("signature");
    if (!call["fqn"].string().empty() || !signature) continue;
    std::vector<std::string> parameters;
    if (const auto names = signature->find("forward_arg_names")) {
      for (const Json name : *names) parameters.emplace_back(name.string());
    }
    return {input_leaves((*signature)["in_spec"].string(), parameters),
            name_output_leaves((*signature)["out_spec"].string())};
  }
  return {};
}

std::string name_at(const std::vector<std::string>& names, size_t index) {
  return index < names.size() ? names[index] : "";
}

/// Binds the graph's inputs to weights and parameters, and says what its outputs are.
class SignatureReader {
 public:
  SignatureReader(GraphReader& graph, Weights weights, Json module)
      : graph_(graph), weights_(std::move(weights)), module_(module), names_(leaf_names(module)) {}

  ExportedGraph read(const std::optional<Json>& guards) && {
    const std::vector<Json> inputs = module_["graph"]["inputs"].items();
    const std::vector<Json> input_specs = module_["signature"]["input_specs"].items();
    const std::vector<Json> output_specs = module_["signature"]["output_specs"].items();
    Function& main = graph_.function();
    if (inputs.size() != input_specs.size() || main.result.operands.size() != output_specs.size()) {
      damaged("its signature does not match its graph");
    }
    for (size_t i = 0; i < inputs.size(); ++i) add_input(input_specs[i].choice(), inputs[i]);
    for (size_t i = 0; !wrappers_.empty() && i < main.body.size(); ++i) unwrap(main.body[i].value);
    ExportedGraph result;
    std::vector<Expr> results;
    for (size_t i = 0; i < output_specs.size(); ++i) {
      if (output_specs[i].choice().key() == "token") continue;
      result.outputs.push_back(output(output_specs[i].choice()));
      results.push_back(std::move(main.result.operands[i]));
    }
    main.result.operands = std::move(results);
    for (const Json guard : guards ? guards->items() : std::vector<Json>()) {
      if (!add_guard(guard.string())) result.unreadable_guards.emplace_back(guard.string());
    }
    main.name = "forward";
    main.body.insert(main.body.begin(), std::make_move_iterator(assignments_.begin()),
                     std::make_move_iterator(assignments_.end()));
    result.main = std::move(main);
    return result;
  }

 private:
  void add_input(Json spec, Json input) {
    const std::string_view role = spec.key();
    if (role == "user_input" || role == "constant_input") return add_user_input(graph_.argument(input));
    if (role == "token") {  // It only puts side effects in order.
      return assignments_.push_back({.targets = {graph_.argument(input)}, .value = {.literal = none_data()}});
    }
    if (role == "parameter" || role == "buffer" || role == "tensor_constant") {
      return add_weight(graph_.argument(input), spec[fmt::format("{}_name", role)].string());
    }
    throw Error(kUnsupportedUse, "the program has an input of the kind `{}`, which ONNX cannot express", role)
        .help("take custom objects out of the model");
  }

  void add_user_input(const Expr& input) {
    std::string name = user_inputs_.size() < names_.inputs.size() ? names_.inputs[user_inputs_.size()].name : "";
    user_inputs_.push_back(input);
    if (input.kind != Expr::Kind::kVariable) return;  // Fixed at export.
    const Variable& variable = graph_.function().variables[input.variable];
    if (!variable.recorded) damaged("its input `{}` has no type", variable.name);
    if (name.empty()) name = variable.name;
    parameter_names_[variable.name] = name;
    graph_.function().parameters.push_back({.name = std::move(name), .variable = input.variable});
  }

  bool add_guard(std::string_view text) {
    std::optional<Expr> condition = parse_guard(text, [&](const std::vector<std::string>& path) {
      const size_t leaf = find_leaf(names_.inputs, path);
      return leaf < user_inputs_.size() ? std::optional(user_inputs_[leaf]) : std::nullopt;
    });
    if (!condition) return false;
    assignments_.push_back({.value = {.kind = Expr::Kind::kOperator, .name = "prim::Guard", .operands = {*condition}}});
    return true;
  }

  void add_weight(Expr input, std::string_view name) {
    const auto found = weights_.find(name);
    if (found == weights_.end() || input.kind != Expr::Kind::kVariable) damaged("its weight `{}` is missing", name);
    if (found->second->kind == Data::Kind::kObject && found->second->text == kWrapperTensor) {
      wrappers_[input.variable] = {std::string(name), found->second->items.at(0)};
      return;
    }
    SavedTensor tensor = tensor_of(found->second);
    check_against_record(tensor, graph_.function().variables[input.variable].recorded.get(), name);
    tensor.name = graph_.function().variables[input.variable].attribute = name;
    Data data = *found->second;
    data.tensor = std::make_shared<const SavedTensor>(std::move(tensor));
    assignments_.push_back({.targets = {std::move(input)}, .value = {.literal = make_data(std::move(data))}});
  }

  /// The graph asks a weight that wraps others for its parts, and each becomes a weight of its own.
  void unwrap(Expr& call) {
    for (const Expr& operand : call.operands) {
      const auto found = operand.kind == Expr::Kind::kVariable ? wrappers_.find(operand.variable) : wrappers_.end();
      if (found == wrappers_.end()) continue;
      const auto& [name, attributes] = found->second;
      if (!call.name.starts_with("export::access_subclass_inner_tensor") || !call.operands.back().literal) {
        throw Error(kUnsupportedUse, "the weight `{}` is of a tensor subclass, which the graph uses whole", name)
            .help("save program.run_decompositions({{}}) instead");
      }
      const std::string& part = string_of(call.operands.back().literal);
      for (size_t i = 0; attributes->kind == Data::Kind::kDict && i + 1 < attributes->items.size(); i += 2) {
        if (string_of(attributes->items[i]) != part) continue;
        SavedTensor tensor = tensor_of(attributes->items[i + 1]);
        tensor.name = fmt::format("{}.{}", name, part);
        call = {.literal = make_data(tensor_data(std::move(tensor)))};
        return;
      }
      damaged("its weight `{}` has no part `{}`", name, part);
    }
  }

  static void check_against_record(const SavedTensor& tensor, const RecordedType* record, std::string_view name) {
    const auto fits = [](int64_t size, const SizeExpr& recorded) {
      return recorded.kind != SizeExpr::Kind::kNumber || recorded.number == size;
    };
    if (record == nullptr ||
        (record->dtype == tensor.dtype &&
         std::equal(tensor.sizes.begin(), tensor.sizes.end(), record->sizes.begin(), record->sizes.end(), fits))) {
      return;
    }
    throw Error(kBadFile, "the weight `{}` has another dtype or shape than the graph expects", name)
        .help("export the model again, and do not change its weights between exporting and saving");
  }

  ExportedGraph::Output output(Json spec) {
    using Kind = ExportedGraph::Output::Kind;
    const std::string_view role = spec.key();
    if (role == "user_output") return {Kind::kUser, name_at(names_.outputs, user_outputs_++)};
    if (role == "buffer_mutation") return {Kind::kBufferMutation, std::string(spec["buffer_name"].string())};
    if (role == "parameter_mutation") return {Kind::kBufferMutation, std::string(spec["parameter_name"].string())};
    if (role == "user_input_mutation") {
      const auto found = parameter_names_.find(spec["user_input_name"].string());
      if (found == parameter_names_.end()) damaged("it changes an input that it does not have");
      return {Kind::kInputMutation, found->second};
    }
    throw Error(kUnsupportedUse, "the program has an output of the kind `{}`, which is not supported", role)
        .help("export only the forward pass, without gradients or side effects");
  }

  GraphReader& graph_;
  Weights weights_;
  Json module_;
  LeafNames names_;
  std::vector<Expr> user_inputs_;
  size_t user_outputs_ = 0;
  std::map<std::string, std::string, std::less<>> parameter_names_;  // By the graph's name for the input.
  std::vector<Statement> assignments_;
  std::map<int32_t, std::pair<std::string, DataPtr>> wrappers_;  // By variable: the name and the attributes.
};

/// Versions spell "no bound" as null, as an infinity, or as a number next to the extreme.
int64_t bound(const std::optional<Json>& value, int64_t none) {
  if (!value || value->kind() != Json::Kind::kInt) return none;
  const int64_t number = value->integer();
  return number >= INT64_MAX - 1 || number <= INT64_MIN + 2 ? none : number;
}

void read_ranges(Json root, ExportedGraph& graph) {
  for (const Json constraint : root["range_constraints"]) {
    // The range of an expression follows from that of its symbol, which is listed too.
    if (parse_size_expression(constraint.key()).kind != SizeExpr::Kind::kSymbol) continue;
    const Range range{bound(constraint.find("min_val"), INT64_MIN), bound(constraint.find("max_val"), INT64_MAX)};
    if (range.min > range.max) damaged("the size `{}` has an empty range", constraint.key());
    graph.ranges.push_back({std::string(constraint.key()), range});
  }
}

}  // namespace

Program read_exported_program(const Storage& json, FunctionRef<Weights()> load_weights) {
  GraphContext context;
  GraphReader graph(context);
  // The version comes last in the text, and may explain a failure before it.
  std::optional<Error> failure;
  int64_t item_count = 0;
  const auto attempt = [&](void (GraphReader::*add)(Json), Json item) {
    constexpr int64_t kItemsPerRelease = 4096;
    if (++item_count % kItemsPerRelease == 0) json.release(json.bytes());
    try {
      if (!failure) (graph.*add)(item);
    } catch (const Error& error) {
      if (error.code().name == kLimitExceeded.name) throw;
      failure = error;
    }
  };
  const auto add_node = [&](Json node) { attempt(&GraphReader::add_node, node); };
  const auto add_tensor_type = [&](Json meta) { attempt(&GraphReader::add_tensor_type, meta); };
  const std::array streams = {JsonStream{{"graph_module", "graph", "nodes"}, add_node},
                              JsonStream{{"graph_module", "graph", "tensor_values"}, add_tensor_type}};
  const JsonDocument document(as_text(json.bytes()), streams);
  json.release(json.bytes());

  const Json root = document.root();
  const Version version = schema_version(root);
  check_schema(version);
  if (failure && version > kNewestSchema) reject_newer(version, fmt::format(" ({})", failure->message()));
  if (failure) throw std::move(*failure);

  const Json module = root["graph_module"];
  graph.add_contents(module["graph"]);
  Program program{.exported = SignatureReader(graph, load_weights(), module).read(root.find("guards_code")),
                  .sources = context.sources};
  program.text_bytes = json.size();
  read_ranges(root, *program.exported);
  if (const auto torch_version = root.find("torch_version")) program.torch_version = torch_version->string();
  return program;
}

}  // namespace pt2onnx::read
