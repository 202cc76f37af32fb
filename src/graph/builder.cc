#include "graph/builder.h"

#include <algorithm>

#include "graph/fold.h"
#include "graph/infer/infer.h"
#include "graph/node_identity.h"
#include "graph/rewrite.h"
#include "graph/size_emitter.h"
#include "graph/walk.h"
#include "support/temporarily.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

using SourceKind = Builder::SymbolSource::Kind;

constexpr int64_t kMostNodes = 8'000'000;
constexpr size_t kMostAxes = 128;  // Twice what PyTorch's kernels take.
constexpr int64_t kFoldedPerWeightByte = 16;
constexpr int64_t kAlwaysFoldedBytes = 1024;

thread_local Builder* current_builder = nullptr;

bool is_static_tensor(const ValueType& type) { return !type.is_sequence && is_static(type.shape); }

/// A result computed from a weight goes by that weight's name.
std::string inherited_name(const Node& node) {
  const auto is_named = [](Value input) { return input && !input.data().name.empty(); };
  const auto named = std::find_if(node.inputs.begin(), node.inputs.end(), is_named);
  return named == node.inputs.end() ? "" : named->data().name;
}

/// By a node whose inputs are constant. One that picks elements reads only as much as it gives, which is not counted.
int64_t bytes_read_by(const Node& node) {
  if (node.op == Op::kSlice || node.op == Op::kSplit || node.op == Op::kGather) return 0;
  int64_t bytes = 0;
  for (const Value input : node.inputs) bytes += input ? input.constant()->byte_size() : 0;
  return bytes;
}

}  // namespace

Builder::Builder(Graph& graph, Diagnostics& diagnostics, BuilderOptions options)
    : graph_(graph),
      diagnostics_(diagnostics),
      options_(options),
      previous_(std::exchange(current_builder, this)),
      block_(&graph.main()),
      location_(graph.keep({})) {}

Builder::~Builder() { current_builder = previous_; }

Builder& Builder::current() {
  ensure(current_builder != nullptr, "no graph is being built");
  return *current_builder;
}

Dim Builder::input_symbol(std::string name, Range range) {
  // Small keys put the inputs' symbols first in every expression, in the order in which they were declared.
  return graph_.symbols().symbol(std::move(name), range, ++distinct_);
}

void Builder::define_symbol(Dim symbol, Value value) {
  ensure(as_atom(symbol) != nullptr, "`{}` is no symbol", symbol);
  sources_.try_emplace(as_atom(symbol), SymbolSource{value, SourceKind::kElement, 0});
  if (value.contents() == nullptr) value.data().contents = Shape{symbol};
}

void Builder::define_symbol(Dim symbol, Value tensor, int64_t axis) {
  if (is_complex(tensor.dtype())) tensor = emit(Op::kViewAsReal, {tensor}).front();
  const Value hidden = create({.op = Op::kHidden, .inputs = {tensor}}, {tensor.type()}).output();
  hidden.data().type.shape.at(axis) = symbol;
  hidden.node().attributes = {Attribute::of("axis", axis)};
  sources_.try_emplace(as_atom(symbol), SymbolSource{hidden, SourceKind::kAxis, axis});
}

Value Builder::add_input(std::string name, const ValueType& type) {
  Block* const outer = std::exchange(block_, &graph_.main());
  const Value input = add_block_input(type);
  block_ = outer;
  input.data().name = std::move(name);
  for (int64_t axis = 0; axis < input.rank() && !type.is_sequence; ++axis) {
    const DimAtom* atom = as_atom(input.size(axis));
    if (atom == nullptr || atom->kind != DimAtom::Kind::kSymbol) continue;
    sources_.try_emplace(atom, SymbolSource{input, SourceKind::kAxis, axis});
  }
  return input;
}

void Builder::read_symbols_from(Value input) {
  for (int64_t axis = 0; axis < input.rank(); ++axis) {
    if (const DimAtom* atom = as_atom(input.size(axis))) sources_[atom] = {input, SourceKind::kAxis, axis};
  }
}

Value Builder::add_block_input(const ValueType& type) {
  const Value input = create({.op = Op::kInput}, {type}).output();
  block_->inputs.push_back(input);
  return input;
}

void Builder::add_output(std::string name, Value value) {
  graph_.main().outputs.push_back(value);
  graph_.output_names.push_back(std::move(name));
}

Value Builder::add_weight(std::string name, const Constant& tensor, bool is_opaque) {
  return add_tensor(std::move(name), tensor, is_opaque);
}

Value Builder::add_constant(const Constant& tensor) { return add_tensor("", tensor, false); }

void Builder::announce_weights(int64_t bytes) { foldable_bytes_ += kFoldedPerWeightByte * bytes; }

Value Builder::add_tensor(std::string name, const Constant& tensor, bool is_opaque) {
  Node node{.op = Op::kWeight, .weight = tensor, .is_opaque = is_opaque};
  const bool is_shared = name.empty() && is_shareable(node);
  if (is_shared) {
    node.hash = hash_node(node);
    if (const auto equal = find_equal(node)) return equal->front();
  }
  Node& stored = create(std::move(node), {{tensor.dtype(), to_shape(tensor.sizes())}});
  if (is_shared) known_nodes_.add(stored.hash, &stored);
  stored.scope = &graph_.main();
  stored.output().data().name = std::move(name);
  return stored.output();
}

Values Builder::emit(Op op, Values inputs, std::vector<Attribute> attributes) {
  return emit({.op = op, .inputs = std::move(inputs), .attributes = std::move(attributes)});
}

Values Builder::emit_like(const Node& node, Values inputs) {
  const Temporarily<const Location*> place(location_, node.location != nullptr ? node.location : location_);
  return emit({.op = node.op, .inputs = std::move(inputs), .attributes = node.attributes, .blocks = node.blocks});
}

Values Builder::emit(Node node) {
  while (!node.inputs.empty() && !node.inputs.back()) node.inputs.pop_back();
  for (Value& input : node.inputs) {
    input = resolve(input);
    ensure(!input || input.node().scope->encloses(block_), "{} uses a value of another block", node.op_type());
  }
  const std::vector<ValueType> types = infer_types(node);
  const bool is_shared = is_shareable(node);
  node.hash = is_shared ? hash_node(node) : 0;
  if (auto equal = is_shared ? find_equal(node) : std::nullopt) return *std::move(equal);

  std::optional<Values> results = evaluate(node, types);
  const std::vector<Shape> contents = !results && may_fold(node) ? infer_contents(node, types) : std::vector<Shape>();
  if (!results) results = from_contents(types, contents);
  Node& stored = create(std::move(node), types);
  if (is_shared) known_nodes_.add(stored.hash, &stored);
  // A node that folded is kept too, so that asking again gives the same constants.
  for (size_t i = 0; i < types.size(); ++i) {
    if (results) stored.output(i).data().replacement = results->at(i);
    if (!contents.empty()) stored.output(i).data().contents = contents[i];
  }
  return results.value_or(stored.outputs);
}

Values Builder::emit_custom(std::string domain, std::string type, Values inputs, std::vector<Attribute> attributes,
                            const std::vector<ValueType>& output_types) {
  return create({.op = Op::kCustom,
                 .inputs = std::move(inputs),
                 .attributes = std::move(attributes),
                 .domain = std::move(domain),
                 .custom_type = std::move(type)},
                output_types)
      .outputs;
}

Value Builder::emit_sizes(const Shape& contents, const Ints& shape) {
  if (is_static(contents)) return add_constant(Constant::from_ints(DType::kInt64, shape, to_ints(contents)));
  for (const Dim dim : contents) {
    if (dim.is_unknown()) refuse("the arithmetic on a dynamic size is too long or too large to follow");
    ensure(is_visible(dim, block_), "the size `{}` is used outside the block that defines it", dim);
  }
  if (size_emitter_) return size_emitter_->emit(contents, shape);

  Node node{.op = Op::kSizes};
  for (const DimAtom* symbol : symbols_in(contents)) node.inputs.push_back(source_of(symbol).value);
  ValueData wanted{.node = &node, .type = {DType::kInt64, to_shape(shape)}, .contents = contents};
  node.outputs = {Value(&wanted)};
  node.hash = hash_node(node);
  if (const auto equal = find_equal(node)) return equal->front();
  Node& stored = create(std::move(node), {wanted.type});
  stored.output().data().contents = contents;
  known_nodes_.add(stored.hash, &stored);
  return stored.output();
}

Dim Builder::new_symbol(SymbolSource source, Range range) {
  const uint64_t place = mix_hash(source.value.node().hash + source.value.data().index, source.index);
  const Dim symbol = graph_.symbols().symbol("", range, mix_hash(place, static_cast<uint64_t>(source.kind)));
  sources_.emplace(as_atom(symbol), source);
  return symbol;
}

Builder::SymbolSource Builder::source_of(const DimAtom* symbol) const {
  const auto found = sources_.find(symbol);
  if (found == sources_.end()) refuse("the size `{}` cannot be computed from the inputs", symbol->name);
  return {resolve(found->second.value), found->second.kind, found->second.index};
}

bool Builder::is_visible(Dim dim, const Block* block) const {
  if (dim.is_static() || dim.is_unknown()) return dim.is_static();
  const std::vector<const DimAtom*> symbols = symbols_in({dim});
  return std::all_of(symbols.begin(), symbols.end(), [&](const DimAtom* symbol) {
    return !sources_.contains(symbol) || source_of(symbol).value.node().scope->encloses(block);
  });
}

void Builder::expand_sizes() {
  if (size_emitter_) return;
  size_emitter_ = std::make_unique<SizeEmitter>(*this);
  if (!graph_.any_node([](const Node& node) { return node.op == Op::kSizes; })) return;
  rewrite([&](const Node& node) -> Replacement {
    if (node.op != Op::kSizes) return {};
    return {emit_sizes(*node.output().contents(), to_ints(node.output().shape()))};
  });
}

void Builder::try_out(FunctionRef<void()> work) {
  ensure(!size_emitter_, "a graph is tried out after its sizes were expanded");
  const Graph::State state = graph_.state();
  const auto saved = std::tuple(diagnostics_, known_nodes_, sources_, foldable_bytes_, distinct_, block_, location_);
  work();
  size_emitter_.reset();
  graph_.go_back_to(state);
  std::tie(diagnostics_, known_nodes_, sources_, foldable_bytes_, distinct_, block_, location_) = saved;
}

Node& Builder::create(Node node, const std::vector<ValueType>& types) {
  if (graph_.nodes_created() >= kMostNodes) {
    throw Error(kLimitExceeded, "building the graph takes more than the limit of {} nodes", kMostNodes);
  }
  if (std::any_of(types.begin(), types.end(), [](const ValueType& type) { return type.shape.size() > kMostAxes; })) {
    throw Error(kLimitExceeded, "a tensor exceeds the limit of {} dimensions", kMostAxes);
  }
  node.scope = block_;
  node.location = graph_.keep(*location_);
  if (node.hash == 0) node.hash = mix_hash(static_cast<uint64_t>(node.op), ++distinct_);
  Node& stored = graph_.new_node(std::move(node), types);
  for (const Value output : stored.outputs) {
    ValueType& type = output.data().type;
    if (type.is_sequence) {
      if (type.length.is_unknown()) type.length = new_symbol({output, SourceKind::kLength, 0}, {.min = 0});
      continue;
    }
    for (int64_t axis = 0; axis < output.rank(); ++axis) {
      Dim& size = type.shape[axis];
      if (size.is_unknown()) size = new_symbol({output, SourceKind::kAxis, axis}, {0, most_found(stored)});
      require(size.range().max >= 0, "a tensor would have the negative size {}", size);
      if (block_ == &graph_.main()) graph_.symbols().assume_size(size);
    }
  }
  return stored;
}

std::optional<Values> Builder::find_equal(const Node& node) const {
  const std::optional<Node*> found = known_nodes_.find(node.hash, [&](const Node* known) {
    if (known == &node || !known->scope->encloses(block_) || !same_computation(*known, node)) return false;
    const auto is_replaced = [](Value output) { return static_cast<bool>(output.data().replacement); };
    const auto replaced = std::count_if(known->outputs.begin(), known->outputs.end(), is_replaced);
    return replaced == 0 || replaced == std::ssize(known->outputs);  // Or it lost the outputs that nobody used.
  });
  if (!found) return std::nullopt;
  Values outputs = (*found)->outputs;
  for (Value& output : outputs) output = resolve(output);
  return outputs;
}

bool Builder::may_fold(const Node& node) const {
  if (!is_shareable(node) || node.op == Op::kSizes || node.op == Op::kWeight) return false;
  const auto is_named_weight = [](Value input) { return input.constant() != nullptr && !input.data().name.empty(); };
  return options_.fold_weights || std::none_of(node.inputs.begin(), node.inputs.end(), is_named_weight);
}

std::optional<Values> Builder::evaluate(const Node& node, const std::vector<ValueType>& types) {
  if (!may_fold(node) || !std::all_of(types.begin(), types.end(), is_static_tensor)) return std::nullopt;
  Values results;
  if (std::all_of(types.begin(), types.end(), [](const ValueType& type) { return product(type.shape) == 0; })) {
    for (const ValueType& type : types) {
      results.push_back(add_constant(Constant::from_bytes(type.dtype, to_ints(type.shape), {})));
    }
    return results;
  }
  const auto is_constant = [](Value input) { return !input || input.constant() != nullptr; };
  if (!std::all_of(node.inputs.begin(), node.inputs.end(), is_constant)) return std::nullopt;
  int64_t read_bytes = bytes_read_by(node);
  const auto is_tiny = [](const ValueType& type) { return product(type.shape).value() <= kAlwaysFoldedBytes / 8; };
  const bool is_cheap = read_bytes <= kAlwaysFoldedBytes && std::all_of(types.begin(), types.end(), is_tiny);
  if (foldable_bytes_ < 0 && !is_cheap) return std::nullopt;
  const std::optional<std::vector<Constant>> tensors = fold(node, types);
  if (!tensors) return std::nullopt;
  for (const Constant& tensor : *tensors) {
    if (tensor.is_held()) foldable_bytes_ -= std::exchange(read_bytes, 0) + tensor.byte_size();
    results.push_back(add_tensor(inherited_name(node), tensor, false));
  }
  return results;
}

std::optional<Values> Builder::from_contents(const std::vector<ValueType>& types, const std::vector<Shape>& contents) {
  if (contents.empty()) return std::nullopt;
  Values results;
  for (size_t i = 0; i < types.size(); ++i) {
    const Ints sizes = to_ints(types[i].shape);
    if (is_static(contents[i])) {
      results.push_back(add_constant(Constant::from_ints(types[i].dtype, sizes, to_ints(contents[i]))));
    } else if (types[i].dtype == DType::kInt64 && !size_emitter_) {
      results.push_back(emit_sizes(contents[i], sizes));
    } else {
      return std::nullopt;
    }
  }
  return results;
}

}  // namespace pt2onnx::inline graph
