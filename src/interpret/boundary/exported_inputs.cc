#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/checks/checks.h"
#include "interpret/boundary/inputs.h"

namespace pt2onnx::interpret {
namespace {

using SizeKind = SizeExpr::Kind;

struct Input {
  const Parameter* parameter = nullptr;
  const RecordedType* recorded = nullptr;
  std::shared_ptr<const InputSpec> spec = {};
  std::string name = {};

  bool is_tensor() const { return recorded->kind == RecordedType::Kind::kTensor; }
  const InputSpec::Axis* given_axis(size_t axis) const {
    return spec != nullptr && spec->dtype ? &spec->axes[axis] : nullptr;
  }
};

/// `factor * symbol + shift`, which is how torch.export derives one axis from another.
struct Affine {
  std::string symbol = {};
  int64_t factor = 1;
  int64_t shift = 0;
};

std::optional<Affine> as_affine(const SizeExpr& size) {
  if (size.kind == SizeKind::kSymbol) return Affine{size.symbol};
  if ((size.kind != SizeKind::kAdd && size.kind != SizeKind::kMul) || size.operands.size() != 2) return std::nullopt;
  const size_t at = size.operands[0].kind == SizeKind::kNumber ? 0 : 1;
  std::optional<Affine> affine = as_affine(size.operands[1 - at]);
  if (!affine || size.operands[at].kind != SizeKind::kNumber) return std::nullopt;
  const Dim number = size.operands[at].number;
  if (size.kind == SizeKind::kAdd) return Affine{affine->symbol, affine->factor, (affine->shift + number).value()};
  if (number == 0) return std::nullopt;
  return Affine{affine->symbol, (affine->factor * number).value(), (affine->shift * number).value()};
}

DType own_dtype(const RecordedType& recorded) {
  if (recorded.kind == RecordedType::Kind::kTensor) return recorded.dtype;
  if (recorded.kind == RecordedType::Kind::kInt) return DType::kInt64;
  return recorded.kind == RecordedType::Kind::kBool ? DType::kBool : DType::kFloat32;
}

void check_spec(const Input& input) {
  const DType dtype = own_dtype(*input.recorded);
  const size_t rank = input.is_tensor() ? input.recorded->sizes.size() : 0;
  if (!input.spec->dtype || (input.spec->dtype == dtype && input.spec->axes.size() == rank)) return;
  throw Error(kBadArgument, "the input `{}` was exported as {} with {} axes", input.name, dtype, rank)
      .help("a .pt2 fixes each input's dtype and rank; export the model again to change them");
}

/// Specs that go by position describe the tensors, or all inputs if there are more of them than tensors.
std::vector<Input> inputs_of(const Function& main, const std::vector<InputSpec>& specs) {
  std::vector<Input> inputs;
  std::vector<std::string> own_names;
  for (const Parameter& parameter : main.parameters) {
    const auto& recorded = main.variables.at(parameter.variable).recorded;
    if (!recorded) throw Error(kBadFile, "the file is damaged: the input `{}` has no type", parameter.name);
    inputs.push_back({&parameter, recorded.get()});
    own_names.push_back(parameter.name);
  }
  SpecDealer dealer(specs, own_names);
  const auto is_unnamed_tensor = [&](const Input& input) {
    return input.is_tensor() && !dealer.is_named(input.parameter->name);
  };
  const bool describes_all =
      static_cast<int64_t>(dealer.positional_count()) > std::count_if(inputs.begin(), inputs.end(), is_unnamed_tensor);
  for (Input& input : inputs) {
    input.spec = std::make_shared<InputSpec>(
        dealer.take(input.parameter->name, own_dtype(*input.recorded), describes_all || input.is_tensor()));
    input.name = input.spec->name;
    check_spec(input);
  }
  dealer.finish();
  return inputs;
}

/// Gives the recorded symbols their values: axes of the graph's inputs, or the numbers that the user pins them to.
class AxisBinder {
 public:
  AxisBinder(const ExportedGraph& graph, RecordedSizes& sizes) : graph_(graph), sizes_(sizes) {}

  /// What the user says comes first, and whole symbols come before expressions.
  void bind_all(const std::vector<Input>& inputs) {
    for (const bool is_given : {true, false}) {
      for (const bool is_whole : {true, false}) {
        for (const Input& input : inputs) {
          for (size_t axis = 0; input.is_tensor() && axis < input.recorded->sizes.size(); ++axis) {
            const bool has_turn = is_given == (input.given_axis(axis) != nullptr) &&
                                  is_whole == (input.recorded->sizes[axis].kind == SizeKind::kSymbol);
            if (has_turn) bound_[{&input, axis}] = bind(input, axis);
          }
        }
      }
    }
  }

  ValueType type_of(const Input& input) const {
    ValueType type{input.recorded->dtype};
    for (size_t axis = 0; axis < input.recorded->sizes.size(); ++axis) type.shape.push_back(bound_.at({&input, axis}));
    return type;
  }

  Dim integer_input(const Input& input, Value value) {
    const Dim symbol = Builder::current().input_symbol(input.name, {});
    Builder::current().define_symbol(symbol, value);
    const std::vector<SizeExpr>& recorded = input.recorded->sizes;
    if (recorded.size() != 1) return symbol;
    if (const Dim known = sizes_.evaluate(recorded[0]); !known.is_unknown()) {
      check(Condition::equal(symbol, known));
    } else if (recorded[0].kind == SizeKind::kSymbol) {
      sizes_.define(recorded[0].symbol, symbol);
      check(is_within(symbol, range_of(recorded[0].symbol)));
    }
    return symbol;
  }

  /// The graph takes an axis to be within its range, or to be another axis. Only a symbol of its own can tell if it is.
  void check_axes(const Input& input, Value value) const {
    Builder& builder = Builder::current();
    for (int64_t axis = 0; axis < value.rank(); ++axis) {
      const Dim size = value.size(axis);
      const bool is_tied = tied_.contains({&input, axis});
      const auto [least, most] = size.range();
      if (size.is_static() || (!is_tied && least <= 0 && most == INT64_MAX)) continue;
      const Dim own = builder.input_symbol(is_tied ? fmt::format("{}.shape[{}]", input.name, axis) : to_string(size));
      builder.define_symbol(own, value, axis);
      check(is_tied ? Condition::equal(own, size) : is_within(own, size.range()));
    }
  }

  std::vector<Condition> conditions;

 private:
  Range range_of(const std::string& symbol) const {
    const auto found =
        std::find_if(graph_.ranges.begin(), graph_.ranges.end(), [&](const auto& r) { return r.symbol == symbol; });
    if (found == graph_.ranges.end()) return {};
    const auto [least, most] = found->range;
    return {graph_.allows_sizes_below_2 && least <= 2 ? INT64_MIN : least, most >= INT64_MAX - 1 ? INT64_MAX : most};
  }

  static Condition is_within(Dim size, Range range) {
    return (range.min != INT64_MIN ? Condition::at_least(size, range.min) : Condition()) &&
           (range.max != INT64_MAX ? Condition::at_least(range.max, size) : Condition());
  }

  Dim bind(const Input& input, size_t axis) {
    const SizeExpr& recorded = input.recorded->sizes[axis];
    const InputSpec::Axis* given = input.given_axis(axis);
    const Dim known = sizes_.evaluate(recorded);
    if (!known.is_unknown()) return confirm(input, axis, known);
    const std::optional<Affine> affine = as_affine(recorded);
    const auto user_name = graph_.axis_names.find(recorded.symbol);
    const std::string name = given != nullptr                       ? given->name
                             : user_name != graph_.axis_names.end() ? user_name->second
                                                                    : axis_name(input.name, static_cast<int64_t>(axis));
    Range range = recorded.kind == SizeKind::kSymbol ? range_of(recorded.symbol) : Range();
    range.min = std::max<int64_t>(range.min, 0);
    const Dim size = name.empty() ? given->size : Builder::current().input_symbol(name, range);
    if (axis < input.recorded->example.size()) sizes_.define_example(size, input.recorded->example[axis]);
    if (!affine) return size;
    const Dim root = floor_div(size - affine->shift, affine->factor);
    sizes_.define(affine->symbol, root);
    conditions.push_back(Condition::equal(mod(size - affine->shift, affine->factor), 0) &&
                         is_within(root, range_of(affine->symbol)));
    if (conditions.back().is(false)) {
      throw Error(kBadArgument, "the model was not exported for a size of {} on axis {} of `{}`", size, axis,
                  input.name)
          .help("choose a size that the export allows, or export again with a wider range");
    }
    stand_ins_.emplace_back(sizes_.evaluate(recorded), size);
    return size;
  }

  /// The size of an axis that the export or an earlier axis has decided.
  Dim confirm(const Input& input, size_t axis, Dim known) {
    const InputSpec::Axis* given = input.given_axis(axis);
    if (given != nullptr && (given->name.empty() ? known != given->size : known.is_static())) {
      throw Error(kBadArgument, "axis {} of `{}` has the size {}", axis, input.name, known)
          .help("an axis that was exported as fixed, or as tied to another, can only be changed by exporting again");
    }
    if (!known.is_static()) tied_.emplace(&input, axis);
    const auto stand_in =
        std::find_if(stand_ins_.begin(), stand_ins_.end(), [&](const auto& pair) { return pair.first == known; });
    return stand_in != stand_ins_.end() ? stand_in->second : known;
  }

  const ExportedGraph& graph_;
  RecordedSizes& sizes_;
  std::set<std::pair<const Input*, size_t>> tied_;
  std::vector<std::pair<Dim, Dim>> stand_ins_;  // A derived axis, and the symbol of its own that it got.
  std::map<std::pair<const Input*, size_t>, Dim> bound_;
};

}  // namespace

Items exported_arguments(const ExportedGraph& graph, const InterpretOptions& options, RecordedSizes& sizes,
                         State& state) {
  Builder& builder = Builder::current();
  const std::vector<Input> inputs = inputs_of(graph.main, options.inputs);
  AxisBinder binder(graph, sizes);
  binder.bind_all(inputs);
  Items arguments;
  for (const Input& input : inputs) {
    if (input.is_tensor()) {
      const Value value = builder.add_input(input.name, binder.type_of(input));
      if (!graph.trusts_axes) binder.check_axes(input, value);
      const Ints order = recorded_order(*input.recorded).value_or(iota(0, value.rank()));
      Tensor* tensor = new_tensor(value, dense_strides(value.shape(), order));
      state.watch_input(input.name, input.parameter->name, tensor);
      arguments.emplace_back(tensor);
    } else if (input.recorded->kind == RecordedType::Kind::kInt) {
      arguments.emplace_back(binder.integer_input(input, builder.add_input(input.name, {DType::kInt64})));
    } else {
      const bool is_bool = input.recorded->kind == RecordedType::Kind::kBool;
      arguments.emplace_back(Scalar::item(builder.add_input(input.name, {is_bool ? DType::kBool : DType::kFloat32})));
    }
  }
  for (const Condition& condition : binder.conditions) check(condition);
  for (const std::string& guard : graph.unreadable_guards) {
    Error error(kUnsupportedUse, "the program holds only if `{}`, which pt2onnx cannot check", guard);
    if (builder.options().checks) throw std::move(error).help("give that input fixed sizes, or pass --no-checks");
    warn(std::move(error));
  }
  return arguments;
}

}  // namespace pt2onnx::interpret
