#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "program/program.h"
#include "read/pt2/json.h"
#include "read/pt2/node_sources.h"
#include "support/hash_index.h"

namespace pt2onnx::read {

/// From the serialiser's own numbering, which is not c10's, or from the name that the Python package gives.
DType serialized_dtype(Json number);

/// What a graph and its subgraphs share while they are read.
struct GraphContext {
  std::shared_ptr<NodeSources> sources = std::make_shared<NodeSources>();
  std::map<std::string, SizeExpr, std::less<>> sizes = {};                                 // By their text: few differ.
  std::unordered_map<std::string, std::shared_ptr<const RecordedType>> tensor_types = {};  // By `tensor_type_key`.
  std::unordered_map<int64_t, DataPtr> integers = {};
  int64_t node_count = 0;
};

/// Turns one serialized graph into a function. Its parts may come in any order.
class GraphReader {
 public:
  explicit GraphReader(GraphContext& context) : context_(context) {}

  void add_node(Json node);
  /// Takes a member of `tensor_values`.
  void add_tensor_type(Json meta);
  /// Reads the nodes and tables that `graph` holds, and its outputs. Its inputs are left to the caller.
  void add_contents(Json graph);

  /// A variable or a literal, from one of the serialiser's unions.
  Expr argument(Json argument);
  Function& function() { return function_; }

 private:
  Expr variable(std::string_view name);
  Expr integer(int64_t value);
  Expr single(std::string_view form, Json value);
  Expr list(std::string_view item_form, Json items);
  Expr subgraph(Json value);
  Expr target(Json output);
  void set_targets(Statement& statement, const std::vector<Json>& outputs);
  SizeExpr size(Json size);
  std::vector<SizeExpr> sizes(Json list);
  RecordedType tensor_type(Json meta);
  void record(std::string_view name, std::shared_ptr<const RecordedType> type);

  GraphContext& context_;
  Function function_;
  HashIndex<int32_t> variables_;
};

}  // namespace pt2onnx::read
