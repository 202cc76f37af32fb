#pragma once

#include <deque>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attribute_name.h"
#include "graph/op_kind.h"
#include "graph/value.h"
#include "tensor/constant.h"

namespace pt2onnx::inline tensor {
class SymbolTable;
}

namespace pt2onnx::inline graph {

struct Assumptions;

struct Attribute {
  using Kind = AttributeKind;

  static Attribute of(std::string name, int64_t value);
  static Attribute of(std::string name, double value);
  static Attribute of(std::string name, std::string_view value);
  static Attribute of(std::string name, DType value);  // Stored as its ONNX number.
  static Attribute of(std::string name, Ints values);
  static Attribute of(std::string name, std::vector<double> values);
  static Attribute of(std::string name, std::vector<std::string> values);
  static Attribute of(std::string name, Constant value);

  std::string name;
  Kind kind = Kind::kInt;
  // A single value is a list of one.
  Ints ints = {};
  std::vector<double> floats = {};
  std::vector<std::string> strings = {};
  std::optional<Constant> tensor = {};
};

/// The main graph, or the subgraph of an If or a Loop.
struct Block {
  Block* parent = nullptr;
  Values inputs = {};
  Values outputs = {};
  std::vector<Node*> nodes = {};                  // Filled by `schedule`.
  bool is_inlined = false;                        // Its nodes now belong to the parent.
  std::shared_ptr<Assumptions> assumptions = {};  // While it is being built.

  bool encloses(const Block* inner) const;
};

struct ValueData {
  Node* node = nullptr;
  Value replacement = {};
  int64_t uses = 0;  // By live nodes and block outputs. Valid after `schedule` and during `rewrite`.
  size_t index = 0;  // Among the node's outputs.
  ValueType type = {};
  std::optional<Shape> contents = {};
  std::string name = {};  // Of a graph input or a weight; other values are named when written.
};

/// One operator, with the meaning that it has in `kPinnedOpset` until the legaliser's last step respells it.
/// The builder stores every attribute that has a default, and counts every axis from the front.
struct Node {
  Op op = Op::kIdentity;
  int64_t visit = 0;   // Scratch space for walks.
  Values inputs = {};  // Omitted optional ones are absent values, or left off the end.
  Values outputs = {};
  std::vector<Attribute> attributes = {};
  std::vector<Block*> blocks = {};  // If: then and else. Loop: the body.
  Block* scope = nullptr;
  const Location* location = nullptr;  // Never null once the node is in a graph.

  std::optional<Constant> weight = {};  // Of a kWeight.
  bool is_opaque = false;               // A kWeight that users may replace, so nothing may rely on its values.
  bool is_tied = false;                 // A kWeight stored once for several users: folding would store it again.
  std::string domain = {};              // Of a kCustom.
  std::string custom_type = {};

  uint64_t hash = 0;  // Of the computation, never of addresses.
  int64_t id = 0;     // In order of creation, which compilers may vary: it must not influence the output.

  /// Absent if there is no such input.
  Value input(size_t index) const { return index < inputs.size() ? inputs[index] : Value(); }
  Value output(size_t index = 0) const { return outputs.at(index); }
  std::string_view op_type() const;

  const Attribute* find(AttributeName<> name) const;
  int64_t get_int(IntName name) const;
  double get_float(FloatName name) const;
  std::string_view get_string(StringName name) const;
  DType get_dtype(IntName name) const;
  /// Empty if the attribute is absent.
  Ints get_ints(IntsName name) const;
  /// Adds the attribute, or replaces the one of its name.
  void set(Attribute attribute);
  template <typename T>
  void set(AttributeName<> name, T value) {
    set(Attribute::of(name.text, std::move(value)));
  }
  void erase(AttributeName<> name);
};

/// An ONNX-level graph. It is whatever its outputs reach: there is no list of nodes to keep in order or to clean.
class Graph {
 public:
  Graph();
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Block& main() { return blocks_.front(); }
  const Block& main() const { return blocks_.front(); }
  SymbolTable& symbols() { return *symbols_; }

  Block* new_block(Block* parent);
  Node& new_node(Node node, const std::vector<ValueType>& output_types);
  const Location* keep(const Location& location);
  int64_t nodes_created() const { return static_cast<int64_t>(nodes_.size()); }
  /// Tests every node ever made, live or not. That is much quicker than a walk, so it can rule one out.
  bool any_node(FunctionRef<bool(const Node&)> holds) const;
  /// A mark for `Node::visit` that no node has yet.
  int64_t new_visit() { return ++visits_; }
  void forget_schedule();

  /// All that passes change.
  struct State {
    std::vector<Node> nodes;
    std::vector<ValueData> values;
    std::vector<Block> blocks;
    std::vector<std::string> output_names;
  };
  State state() const;
  /// Handles to what existed then stay valid.
  void go_back_to(const State& state);

  /// One for each of `main().outputs`. A value may be several outputs, or an input or a weight too.
  std::vector<std::string> output_names;

 private:
  std::unique_ptr<SymbolTable> symbols_;
  std::deque<Block> blocks_;
  // Walks are bound by cache misses, so nodes and values lie side by side in the order in which they were made.
  std::pmr::monotonic_buffer_resource node_memory_;
  std::pmr::monotonic_buffer_resource value_memory_;
  std::pmr::deque<Node> nodes_{&node_memory_};
  std::pmr::deque<ValueData> values_{&value_memory_};
  std::deque<Location> locations_;
  int64_t visits_ = 0;
};

/// The node that computes `value`, if it is an `op`.
Node* producer(Value value, Op op);
/// Whether values of the type are small enough for their `contents` to be tracked.
bool can_have_contents(const ValueType& type);
/// The elements of an integer input that are all known numbers.
std::optional<Ints> known_ints(Value value);

/// Every live node of every block, each after all that it needs, in an order that depends only on the computation.
/// It also counts `uses`, and fills each block's `nodes`, leaving out kInput and kWeight nodes.
std::vector<Node*> schedule(Graph& graph);

/// The graph as text, a node to a line, for tests and debugging.
std::string to_string(Graph& graph);

}  // namespace pt2onnx::inline graph
