#include "legalize/padding/padding.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "legalize/legalize.h"

namespace pt2onnx::legalize {
namespace {

/// Where a target does run sizes that depend on data, larger padded tensors would cost more than those.
constexpr int64_t kMostOptionalElements = 1 << 24;

/// Bounds the numbers that were read from tensors, and whose ranges are known.
void bound_by_ranges(const Node& node, Padding& padding) {
  for (const Value output : node.outputs) {
    for (const DimAtom* symbol : symbols_in(output.shape())) {
      if (!symbol->name.empty() || symbol->range.max == INT64_MAX || padding.is_bounded(symbol)) continue;
      if (Builder::current().source_of(symbol).kind != Builder::SymbolSource::Kind::kElement) continue;
      padding.bound(symbol, Builder::current().graph().symbols().of(symbol), symbol->range.max);
    }
  }
}

bool has_room(Value twin, Value old, Padding& padding, bool is_optional) {
  if (!twin || twin.shape() != padding.room(old.shape())) return false;
  return !is_optional || padding.varying_axes(old).empty() || known_le(twin.numel(), kMostOptionalElements);
}

}  // namespace

void Padding::bound(const DimAtom* symbol, Dim count, Dim room) {
  symbols_.insert(symbol);
  counts_.set(symbol, count);
  rooms_.set(symbol, room);
}

bool Padding::varies(Dim size) const {
  if (size.is_static() || size.is_unknown()) return false;
  const std::vector<const DimAtom*> symbols = symbols_in({size});
  return std::any_of(symbols.begin(), symbols.end(), [&](const DimAtom* symbol) { return is_bounded(symbol); });
}

Ints Padding::varying_axes(Value x) const {
  Ints axes;
  for (int64_t axis = 0; x && axis < x.rank(); ++axis) {
    if (varies(x.size(axis))) axes.push_back(axis);
  }
  return axes;
}

bool Padding::grows(Dim size) const {
  using Kind = DimAtom::Kind;
  if (!varies(size)) return true;
  SymbolTable& symbols = *size.expr()->table;
  for (const DimTerm& term : size.expr()->terms) {
    const auto is_varying = [&](const DimAtom* factor) { return varies(symbols.of(factor)); };
    if (std::none_of(term.factors.begin(), term.factors.end(), is_varying)) continue;
    for (const DimAtom* factor : term.factors) {
      if (term.coefficient < 0 || factor->range.min < 0) return false;
      if (factor->kind == Kind::kSymbol || !is_varying(factor)) continue;
      const bool is_quotient = factor->kind == Kind::kFloorDiv && !varies(factor->right) && known_lt(0, factor->right);
      const bool is_extremum = factor->kind == Kind::kMin || factor->kind == Kind::kMax;
      if (!(is_quotient || is_extremum) || !grows(factor->left) || !grows(factor->right)) return false;
    }
  }
  return true;
}

Dim Padding::room(Dim size) {
  if (!varies(size)) return size;
  return grows(size) ? rooms_(size) : Dim::unknown();
}

Shape Padding::room(const Shape& shape) {
  Shape rooms;
  for (const Dim size : shape) rooms.push_back(room(size));
  return rooms;
}

Value Padding::twin(Value x) const {
  const auto found = x ? twins_.find(&x.data()) : twins_.end();
  return found != twins_.end() ? found->second : x;
}

Value Padding::filled(Value x, const Ints& axes, const Scalar& fill) {
  Value y = twin(x);
  for (const int64_t axis : axes) {
    if (varies(x.size(axis))) y = where(arange_along(y.size(axis), axis, y.rank()) < count(x.size(axis)), y, fill);
  }
  return y;
}

void pad_data_sizes(bool is_optional) {
  Graph& graph = Builder::current().graph();
  Padding padding;
  const auto varies = [&](Value x) { return !padding.varying_axes(x).empty(); };
  const auto any_varies = [&](const Values& values) { return std::any_of(values.begin(), values.end(), varies); };
  std::vector<std::pair<Value, Value>> ends;  // Where the sizes stop varying.
  for (Node* node : schedule(graph)) {
    if (node->op == Op::kSizes || node->op == Op::kWeight) continue;
    const bool is_outermost = node->scope == &graph.main();
    if (is_outermost) bound_by_ranges(*node, padding);
    const bool searches = is_outermost && (node->op == Op::kNonZero || node->op == Op::kCompress);
    const auto gives_varying = [&](const Block* block) { return any_varies(block->outputs); };
    if (std::any_of(node->blocks.begin(), node->blocks.end(), gives_varying)) return;
    if (!searches && !any_varies(node->inputs) && !any_varies(node->outputs)) continue;
    const LocationScope place(*node->location);
    const Replacement twins = is_outermost ? on_padded(*node, padding) : Replacement();
    if (twins.size() != node->outputs.size()) return;
    for (size_t i = 0; i < twins.size(); ++i) {
      if (!has_room(twins[i], node->output(i), padding, is_optional)) return;
      padding.set(node->output(i), twins[i]);
      if (!varies(node->output(i))) ends.emplace_back(node->output(i), twins[i]);
    }
  }
  if (any_varies(graph.main().outputs) || padding.is_empty()) return;
  for (const auto& [old, twin] : ends) old.data().replacement = twin;
  respell_sizes([&](Dim size) { return padding.count(size); });
}

}  // namespace pt2onnx::legalize
