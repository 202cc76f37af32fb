// The routing stays in the graph, however a model scores, picks and normalises. MoE only gets rows that are routed
// already, each with one expert and a weight of 1.

#include "optimize/fusion/experts.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/microsoft.h"
#include "graph/ops.h"
#include "optimize/match.h"
#include "optimize/slices.h"
#include "tensor/dim_expr.h"
#include "tensor/views.h"

namespace pt2onnx::optimize {
namespace {

/// Rows `bounds[i]` up to `bounds[i + 1]` times the i-th matrix, and zeros for the rows that are left.
struct GroupedProduct {
  Value rows = {};
  Value bounds = {};
  std::vector<Constant> matrices = {};  // Each is [experts, outputs, inputs].
  std::string name = {};
};

/// The vector, if the size is read from one of its elements: that at `index`, if this is given.
Value vector_behind(Value size, std::optional<int64_t> index) {
  const DimAtom* symbol = size.contents() != nullptr && size.numel() == 1 ? as_atom(size.contents()->front()) : nullptr;
  if (symbol == nullptr || symbol->kind != DimAtom::Kind::kSymbol) return {};
  const Builder::SymbolSource source = Builder::current().source_of(symbol);
  const Node* pick =
      source.kind == Builder::SymbolSource::Kind::kElement ? producer(source.value, Op::kGather) : nullptr;
  return pick && pick->input(0).rank() == 1 && (!index || known_ints(pick->input(1)) == Ints{*index}) ? pick->input(0)
                                                                                                      : Value();
}

bool add_group(Value part, GroupedProduct& product) {
  const Node& layer = part.node();
  const bool is_gemm =
      layer.op == Op::kGemm && layer.get_int("transA") == 0 && layer.get_float("alpha") == 1 && !layer.input(2);
  const Constant* weight = is_gemm || layer.op == Op::kMatMul ? foldable(layer.input(1)) : nullptr;
  const Node* run = weight && weight->sizes().size() == 2 ? producer(layer.input(0), Op::kSlice) : nullptr;
  if (!run || !run->input(3) || known_ints(run->input(3)) != Ints{0} ||
      (run->input(4) && known_ints(run->input(4)) != Ints{1}))
    return false;
  const int64_t index = std::ssize(product.matrices);
  const Value bounds = vector_behind(run->input(1), index);
  if (index == 0) product = {run->input(0), bounds, {}, layer.input(1).data().name};
  if (!bounds || bounds != product.bounds || bounds != vector_behind(run->input(2), index + 1) ||
      run->input(0) != product.rows)
    return false;
  const Constant matrix = is_gemm && layer.get_int("transB") != 0 ? *weight : transposed(*weight, {1, 0});
  product.matrices.push_back(reshaped(matrix, {1, matrix.sizes()[0], matrix.sizes()[1]}));
  return true;
}

/// Many groups are a Loop, which appends one group's product in each turn.
bool add_looped_groups(const Node& loop, GroupedProduct& product) {
  const Node* joined = loop.outputs.size() == 1 ? producer(loop.blocks[0]->outputs.back(), Op::kConcat) : nullptr;
  if (!joined || joined->get_int("axis") != 0 || joined->inputs.size() != 2) return false;
  const Node* layer = producer(joined->input(1), Op::kMatMul);
  const Node* run = layer ? producer(layer->input(0), Op::kSlice) : nullptr;
  const Node* pick = layer ? producer(layer->input(1), Op::kGather) : nullptr;
  const Constant* weights = pick && pick->get_int("axis") == 0 ? foldable(pick->input(0)) : nullptr;
  if (!run || !weights || weights->sizes().size() != 3 || run->input(0).node().scope != loop.scope) return false;
  product = {
      run->input(0), vector_behind(run->input(1), {}), {transposed(*weights, {0, 2, 1})}, pick->input(0).data().name};
  return product.bounds && product.bounds.node().scope == loop.scope;
}

std::optional<GroupedProduct> as_grouped_product(const Node& pad) {
  // Only the lowering of the grouped product promises bounds that rise from 0.
  if (pad.op != Op::kPad || pad.location->operator_name.find("grouped_mm") == std::string::npos) return std::nullopt;
  const Shape* pads = pad.input(1).contents();
  if (pad.output().rank() != 2 || !pads || without(*pads, 2) != Shape(3, 0)) return std::nullopt;
  const Node& parts = pad.input(0).node();
  GroupedProduct product;
  const auto add = [&](Value part) { return add_group(part, product); };
  const bool is_joined = parts.op == Op::kConcat && parts.get_int("axis") == 0;
  const bool is_read = parts.op == Op::kLoop ? add_looped_groups(parts, product)
                                             : is_joined && std::all_of(parts.inputs.begin(), parts.inputs.end(), add);
  if (!is_read || product.rows.size(0) != pad.output().size(0)) return std::nullopt;
  const int64_t count = std::ssize(product.matrices) * product.matrices.front().sizes()[0];
  return product.bounds.size(0) == count + 1 ? std::optional(product) : std::nullopt;
}

/// The tensor whose first half, through SiLU, gates its second.
Value before_gating(Value x) {
  if (!producer(x, Op::kMul)) return {};
  for (const auto [gate, second] : both_orders(x.node())) {
    const std::optional<Window> up = as_window(second);
    if (!up || !producer(gate, Op::kMul)) continue;
    for (const auto [first, sigmoid] : both_orders(gate.node())) {
      const std::optional<Window> own = as_window(first);
      if (!own || !producer(sigmoid, Op::kSigmoid) || sigmoid.node().input(0) != first || own->source != up->source)
        continue;
      const bool are_halves =
          own->axis == 1 && up->axis == 1 && own->begin == 0 && own->end == up->begin && up->end == 2 * up->begin;
      if (are_halves && up->source.size(1) == up->end) return up->source;
    }
  }
  return {};
}

/// The kernel wants each row of the gate beside the row that it gates.
Constant interleaved(const Constant& halves) {
  const Ints& sizes = halves.sizes();
  return reshaped(transposed(reshaped(halves, {sizes[0], 2, sizes[1] / 2, sizes[2]}), {0, 2, 1, 3}), sizes);
}

}  // namespace

Value fuse_experts(const Node& node) {
  const std::optional<GroupedProduct> down = as_grouped_product(node);
  const Value wide = down && node.output().dtype() == DType::kFloat32 ? before_gating(down->rows) : Value();
  const std::optional<GroupedProduct> up = wide ? as_grouped_product(wide.node()) : std::nullopt;
  if (!up || up->bounds != down->bounds || up->rows.size(1) != node.output().size(1)) return {};
  Builder& builder = Builder::current();
  const Value row = arange_along(up->rows.size(0), 0, 2);
  const Value is_own = (row >= slice(up->bounds, 0, 0, -1)) & (row < slice(up->bounds, 0, 1, INT64_MAX));
  const Value scores = cast(is_own, DType::kFloat32);
  const Values inputs{up->rows,
                      scores,
                      builder.add_weight(up->name, interleaved(concatenated(up->matrices, 0))),
                      {},
                      builder.add_weight(down->name, concatenated(down->matrices, 0))};
  const Value y = emit_microsoft(
      "MoE", inputs,
      {Attribute::of("activation_alpha", 1.0), Attribute::of("activation_beta", 0.0),
       Attribute::of("activation_type", std::string_view("swiglu")), Attribute::of("k", int64_t{1}),
       Attribute::of("normalize_routing_weights", int64_t{1}), Attribute::of("swiglu_fusion", int64_t{1})},
      {node.output().type()})[0];
  return where(row < slice(up->bounds, 0, -1, INT64_MAX), y, 0);
}

}  // namespace pt2onnx::optimize
