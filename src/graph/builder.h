#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "support/hash_index.h"

namespace pt2onnx::inline tensor {
struct DimAtom;
}

namespace pt2onnx::inline graph {

class SizeEmitter;

struct BuilderOptions {
  /// Whether operators on weights are evaluated at export time. Small unnamed constants always are.
  bool fold_weights = true;
  /// Whether checks become nodes, or are only listed.
  bool checks = true;
};

/// Adds nodes to a graph. It infers each result's type, evaluates what is constant, and reuses equal nodes.
/// While it lives it is its thread's `Builder::current()`, through which `op::` and the algebra build.
class Builder {
 public:
  /// Where the running model finds a symbol's value.
  struct SymbolSource {
    enum class Kind : uint8_t { kAxis, kElement, kLength };
    Value value;
    Kind kind = Kind::kAxis;
    int64_t index = 0;
  };

  Builder(Graph& graph, Diagnostics& diagnostics, BuilderOptions options = {});
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  static Builder& current();

  Graph& graph() const { return graph_; }
  Diagnostics& diagnostics() const { return diagnostics_; }
  const BuilderOptions& options() const { return options_; }

  /// A named symbol for the sizes of inputs. The first input that has it as a whole size defines it.
  Dim input_symbol(std::string name, Range range = {.min = 0});
  /// Defines a symbol that no input has as a whole size, such as n where the only input has size 2n, or the symbol of
  /// an integer input. `value` is an int64 tensor of one element.
  void define_symbol(Dim symbol, Value value);
  /// Defines a symbol as the size that a tensor really has on an axis, whatever its type says.
  void define_symbol(Dim symbol, Value tensor, int64_t axis);
  /// From now on the symbols that are whole sizes of this input are read from it.
  void read_symbols_from(Value input);

  Value add_input(std::string name, const ValueType& type);
  void add_output(std::string name, Value value);
  /// A weight under its state-dict name. Each call makes a new one.
  Value add_weight(std::string name, const Constant& tensor, bool is_opaque = false);
  Value add_constant(const Constant& tensor);
  /// Folding stops once it has computed a multiple of the bytes of weights that were announced here.
  void announce_weights(int64_t bytes);

  /// Takes `op`, `inputs`, `attributes` and `blocks` from the node.
  Values emit(Node node);
  Values emit(Op op, Values inputs, std::vector<Attribute> attributes = {});
  /// The same operator on other inputs. It keeps the node's location, so a layer stays in its module.
  Values emit_like(const Node& node, Values inputs);
  /// A node that we know nothing about. It is never folded, merged or legalised; the domain "" is ONNX's own.
  Values emit_custom(std::string domain, std::string type, Values inputs, std::vector<Attribute> attributes,
                     const std::vector<ValueType>& output_types);
  /// An int64 tensor of this static shape with these contents: a kSizes node, until `expand_sizes`.
  Value emit_sizes(const Shape& contents, const Ints& shape);

  /// Where new nodes go, and the source location that they get a copy of.
  Block* block() const { return block_; }
  void set_block(Block* block) { block_ = block; }
  const Location* location() const { return location_; }
  void set_location(const Location* location) { location_ = location; }
  Value add_block_input(const ValueType& type);

  Dim new_symbol(SymbolSource source, Range range);
  SymbolSource source_of(const DimAtom* symbol) const;
  /// Whether code in `block` can compute the size.
  bool is_visible(Dim dim, const Block* block) const;

  /// Replaces each kSizes node by the few ONNX nodes that compute it. From then on no more are made.
  void expand_sizes();

  /// Runs `work`, and then puts the graph and the builder back as they were. Sizes must not be expanded yet.
  void try_out(FunctionRef<void()> work);

 private:
  friend class Rewriter;

  Node& create(Node node, const std::vector<ValueType>& types);
  /// The results of an earlier node that computes the same and is visible here.
  std::optional<Values> find_equal(const Node& node) const;
  std::optional<Values> evaluate(const Node& node, const std::vector<ValueType>& types);
  std::optional<Values> from_contents(const std::vector<ValueType>& types, const std::vector<Shape>& contents);
  bool may_fold(const Node& node) const;
  Value add_tensor(std::string name, const Constant& tensor, bool is_opaque);

  Graph& graph_;
  Diagnostics& diagnostics_;
  BuilderOptions options_;
  Builder* previous_;
  Block* block_;
  const Location* location_;
  HashIndex<Node*> known_nodes_;
  std::unordered_map<const DimAtom*, SymbolSource> sources_;
  std::unique_ptr<SizeEmitter> size_emitter_;    // Set by `expand_sizes`.
  int64_t foldable_bytes_ = int64_t{128} << 20;  // What folding may still read and compute at once.
  uint64_t distinct_ = 0;                        // Tells apart inputs and weights in hashes.
};

/// Gives new nodes a location until the end of a scope.
class LocationScope {
 public:
  explicit LocationScope(const Location& location) : outer_(Builder::current().location()) {
    Builder::current().set_location(&location);
  }
  ~LocationScope() { Builder::current().set_location(outer_); }
  LocationScope(const LocationScope&) = delete;
  LocationScope& operator=(const LocationScope&) = delete;

 private:
  const Location* outer_;
};

}  // namespace pt2onnx::inline graph
