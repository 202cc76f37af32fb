#include "graph/graph.h"

#include <algorithm>

#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

const Attribute* attribute_named(const Node& node, std::string_view name) {
  const auto is_named = [&](const Attribute& attribute) { return attribute.name == name; };
  const auto found = std::find_if(node.attributes.begin(), node.attributes.end(), is_named);
  return found == node.attributes.end() ? nullptr : &*found;
}

const Attribute& attribute_of(const Node& node, std::string_view name, Attribute::Kind kind) {
  const Attribute* attribute = attribute_named(node, name);
  ensure(attribute != nullptr && attribute->kind == kind, "{} lacks its attribute `{}`", node.op_type(), name);
  return *attribute;
}

}  // namespace

const ValueType& Value::type() const { return data().type; }

Node& Value::node() const { return *data().node; }

Dim Value::size(int64_t axis) const {
  const int64_t position = wrap_axis(axis, rank());
  return shape().empty() ? 1 : shape()[position];
}

const Constant* Value::constant() const {
  if (data_ == nullptr || node().is_opaque) return nullptr;
  const std::optional<Constant>& weight = node().weight;
  return weight ? &*weight : nullptr;
}

std::optional<double> Value::known_number() const {
  const Constant* tensor = constant();
  if (tensor == nullptr || tensor->numel() != 1 || is_complex(dtype())) return std::nullopt;
  return tensor->doubles().front();
}

const Shape* Value::contents() const {
  if (data_ == nullptr) return nullptr;
  std::optional<Shape>& contents = data_->contents;
  const Constant* tensor = constant();
  if (!contents && tensor != nullptr && can_have_contents(type())) contents = to_shape(tensor->ints());
  return contents ? &*contents : nullptr;
}

bool can_have_contents(const ValueType& type) {
  constexpr int64_t kMostContents = 64;
  const bool fits = type.dtype == DType::kBool || (is_integer(type.dtype) && type.dtype != DType::kUInt64);
  return fits && !type.is_sequence && is_static(type.shape) && product(type.shape).value() <= kMostContents;
}

std::string to_string(const ValueType& type) {
  const std::string tensor = fmt::format("{}{}", type.dtype, type.shape);
  return type.is_sequence ? fmt::format("sequence<{}>", tensor) : tensor;
}

Attribute Attribute::of(std::string name, int64_t value) {
  return {.name = std::move(name), .kind = Kind::kInt, .ints = {value}};
}

Attribute Attribute::of(std::string name, double value) {
  return {.name = std::move(name), .kind = Kind::kFloat, .floats = {value}};
}

Attribute Attribute::of(std::string name, std::string_view value) {
  return {.name = std::move(name), .kind = Kind::kString, .strings = {std::string(value)}};
}

Attribute Attribute::of(std::string name, DType value) {
  if (onnx_number(value) == 0) refuse("ONNX has no dtype {}", value);
  return of(std::move(name), onnx_number(value));
}

Attribute Attribute::of(std::string name, Ints values) {
  return {.name = std::move(name), .kind = Kind::kInts, .ints = std::move(values)};
}

Attribute Attribute::of(std::string name, std::vector<double> values) {
  return {.name = std::move(name), .kind = Kind::kFloats, .floats = std::move(values)};
}

Attribute Attribute::of(std::string name, std::vector<std::string> values) {
  return {.name = std::move(name), .kind = Kind::kStrings, .strings = std::move(values)};
}

Attribute Attribute::of(std::string name, Constant value) {
  return {.name = std::move(name), .kind = Kind::kTensor, .tensor = std::move(value)};
}

bool Block::encloses(const Block* inner) const {
  const Block* outer = this;
  while (outer->is_inlined) outer = outer->parent;
  while (inner != nullptr && inner != outer) inner = inner->parent;
  return inner != nullptr;
}

std::string_view Node::op_type() const { return op == Op::kCustom ? custom_type : to_string(op); }

const Attribute* Node::find(AttributeName<> name) const { return attribute_named(*this, name.text); }

int64_t Node::get_int(IntName name) const { return attribute_of(*this, name.text, Attribute::Kind::kInt).ints.front(); }

double Node::get_float(FloatName name) const {
  return attribute_of(*this, name.text, Attribute::Kind::kFloat).floats.front();
}

std::string_view Node::get_string(StringName name) const {
  return attribute_of(*this, name.text, Attribute::Kind::kString).strings.front();
}

DType Node::get_dtype(IntName name) const {
  const std::optional<DType> dtype = dtype_from_onnx(get_int(name));
  if (!dtype) throw Error(kInternalError, "`{}` of {} is no dtype", name.text, op_type());
  return *dtype;
}

Ints Node::get_ints(IntsName name) const {
  const Attribute* attribute = attribute_named(*this, name.text);
  return attribute == nullptr ? Ints() : attribute->ints;
}

void Node::set(Attribute attribute) {
  // Kept in order of name, so that equal nodes have equal lists.
  std::erase_if(attributes, [&](const Attribute& other) { return other.name == attribute.name; });
  const auto after = [&](const Attribute& other) { return other.name > attribute.name; };
  const auto place = std::find_if(attributes.begin(), attributes.end(), after);
  attributes.insert(place, std::move(attribute));
}

void Node::erase(AttributeName<> name) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name.text; });
}

Graph::Graph() : symbols_(std::make_unique<SymbolTable>()), blocks_(1) {}

Graph::~Graph() = default;

Block* Graph::new_block(Block* parent) { return &blocks_.emplace_back(Block{.parent = parent}); }

Node& Graph::new_node(Node node, const std::vector<ValueType>& output_types) {
  node.id = nodes_created();
  node.visit = 0;
  node.outputs.clear();
  Node& stored = nodes_.emplace_back(std::move(node));
  for (const ValueType& type : output_types) {
    values_.push_back({.node = &stored, .index = stored.outputs.size(), .type = type});
    stored.outputs.emplace_back(&values_.back());
  }
  return stored;
}

const Location* Graph::keep(const Location& location) {
  if (locations_.empty() || locations_.back() != location) locations_.push_back(location);
  return &locations_.back();
}

bool Graph::any_node(FunctionRef<bool(const Node&)> holds) const {
  return std::any_of(nodes_.begin(), nodes_.end(), holds);
}

void Graph::forget_schedule() {
  for (ValueData& value : values_) value.uses = 0;
  for (Block& block : blocks_) block.nodes.clear();
}

Graph::State Graph::state() const {
  return {
      {nodes_.begin(), nodes_.end()}, {values_.begin(), values_.end()}, {blocks_.begin(), blocks_.end()}, output_names};
}

void Graph::go_back_to(const State& state) {
  const auto restore = [](auto& items, const auto& saved) {
    items.resize(saved.size());
    std::copy(saved.begin(), saved.end(), items.begin());
  };
  restore(nodes_, state.nodes);
  restore(values_, state.values);
  restore(blocks_, state.blocks);
  output_names = state.output_names;
}

Node* producer(Value value, Op op) { return value && value.node().op == op ? &value.node() : nullptr; }

std::optional<Ints> known_ints(Value value) {
  if (const Shape* contents = value.contents()) {
    return is_static(*contents) ? std::optional(to_ints(*contents)) : std::nullopt;
  }
  if (value.constant() == nullptr || !is_integer(value.dtype())) return std::nullopt;
  return value.constant()->ints();
}

}  // namespace pt2onnx::inline graph
