#include "graph/size_emitter.h"

#include <algorithm>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "graph/walk.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

constexpr size_t kMostHolders = 8;

Value shape_of(Value tensor, int64_t first, int64_t length) {
  const int64_t end = first + length;
  return op::Shape(tensor, {.end = end == tensor.rank() ? std::nullopt : std::optional(end), .start = first});
}

Value with_rank(Value element, int64_t rank) { return reshape(element, Shape(rank, 1)); }

}  // namespace

void SizeEmitter::restart() {
  holders_.clear();
  for (const Value input : builder_.graph().main().inputs) note(input);
}

void SizeEmitter::note(Value tensor) {
  if (tensor.node().op == Op::kCustom) return;  // To a runtime, its result may not be a plain tensor.
  if (tensor.is_sequence() || (tensor.data().uses == 0 && tensor.node().op != Op::kInput)) return;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.size(axis).is_static()) continue;
    std::vector<Run>& holders = holders_[tensor.size(axis).expr()];
    const auto is_as_good = [&](const Run& known) {
      return known.axis == axis && known.tensor.shape() == tensor.shape() &&
             known.tensor.node().scope->encloses(tensor.node().scope);
    };
    if (holders.size() < kMostHolders && std::none_of(holders.begin(), holders.end(), is_as_good)) {
      holders.push_back({tensor, axis, 1});
    }
  }
}

Value SizeEmitter::emit(const Shape& contents, const Ints& shape) {
  computed_.clear();
  const Value result = shape.empty() ? compute(contents.front(), 0) : reshape(vector_of(contents), to_shape(shape));
  if (result.constant() == nullptr) result.data().contents = contents;
  return result;
}

SizeEmitter::Run SizeEmitter::longest_run(const Shape& contents, int64_t first) const {
  Run best;
  const auto holders = holders_.find(contents[first].expr());
  if (holders == holders_.end()) return best;
  for (Run run : holders->second) {
    if (!run.tensor.node().scope->encloses(builder_.block())) continue;
    if (contents.size() > 1 && run.tensor.shape() == contents && run.axis == first)
      return {run.tensor, 0, run.tensor.rank()};
    const auto matches = [&](int64_t offset) {
      return first + offset < std::ssize(contents) && run.axis + offset < run.tensor.rank() &&
             contents[first + offset] == run.tensor.size(run.axis + offset);
    };
    while (matches(run.length)) ++run.length;
    // Unless the run is all that is asked for, it ends on a dynamic size, so that more shapes can share it.
    while (run.length < std::ssize(contents) && contents[first + run.length - 1].is_static()) --run.length;
    if (run.length > best.length) best = run;
  }
  return best;
}

Value SizeEmitter::vector_of(const Shape& contents) {
  Values parts;
  Ints numbers;
  const auto flush_numbers = [&] {
    if (!numbers.empty()) parts.push_back(ints(std::exchange(numbers, {})));
  };
  for (int64_t i = 0; i < std::ssize(contents);) {
    if (contents[i].is_static()) {
      numbers.push_back(contents[i++].value());
      continue;
    }
    const Run run = longest_run(contents, i);
    if (run.length == std::ssize(contents)) return shape_of(run.tensor, run.axis, run.length);
    flush_numbers();
    parts.push_back(run.length > 1 ? shape_of(run.tensor, run.axis, run.length) : compute(contents[i], 1));
    i += std::max<int64_t>(run.length, 1);
  }
  flush_numbers();
  return concat(parts, 0);
}

Value SizeEmitter::compute(Dim dim, int64_t rank) {
  if (dim.is_static()) return builder_.emit_sizes({dim}, Ints(rank, 1));
  if (const auto known = computed_.find(dim.expr()); known != computed_.end()) return known->second;
  const DimAtom* atom = as_atom(dim);
  const bool is_element = atom != nullptr && atom->kind == DimAtom::Kind::kSymbol &&
                          builder_.source_of(atom).kind != Builder::SymbolSource::Kind::kAxis;
  const Run run = is_element ? Run() : longest_run({dim}, 0);
  Value result;
  if (run.tensor) {
    result = with_rank(shape_of(run.tensor, run.axis, 1), rank);
  } else {
    result = atom != nullptr ? compute_atom(*atom, rank) : compute_polynomial(*dim.expr(), rank);
  }
  computed_.emplace(dim.expr(), result);
  return result;
}

Value SizeEmitter::compute_polynomial(const DimExpr& expr, int64_t rank) {
  // Added terms go first, so that the others can be subtracted.
  std::vector<DimTerm> terms = expr.terms;
  std::stable_partition(terms.begin(), terms.end(), [](const DimTerm& term) { return term.coefficient > 0; });
  const bool starts_with_constant = terms.front().coefficient < 0 && expr.constant != 0;
  Value total = starts_with_constant ? compute(expr.constant, rank) : Value();
  for (const DimTerm& term : terms) {
    Value part;
    for (const DimAtom* factor : term.factors) {
      const Value next = compute(expr.table->of(factor), rank);
      part = part ? part * next : next;
    }
    const bool subtracts = total && term.coefficient == -1;
    if (term.coefficient != 1 && !subtracts) part = part * term.coefficient;
    if (total) part = subtracts ? total - part : total + part;
    total = part;
  }
  return starts_with_constant || expr.constant == 0 ? total : total + expr.constant;
}

Value SizeEmitter::compute_atom(const DimAtom& atom, int64_t rank) {
  if (atom.kind == DimAtom::Kind::kSymbol) return read_symbol(atom, rank);
  const Value a = compute(atom.left, rank);
  const Value b = compute(atom.right, rank);
  switch (atom.kind) {
    case DimAtom::Kind::kFloorDiv:
      return known_le(0, atom.left) && known_le(0, atom.right) ? a / b : (a - op::Mod(a, b)) / b;
    case DimAtom::Kind::kMod:
      return op::Mod(a, b);
    case DimAtom::Kind::kMin:
      return op::Min({a, b});
    case DimAtom::Kind::kMax:
      return op::Max({a, b});
    default:
      return atom.range.min > 0 ? op::Max({a, b}) : op::Where(equal(a, 1), b, a);
  }
}

Value SizeEmitter::read_symbol(const DimAtom& symbol, int64_t rank) {
  const auto [value, kind, index] = builder_.source_of(&symbol);
  if (kind == Builder::SymbolSource::Kind::kAxis) return with_rank(shape_of(value, index, 1), rank);
  if (kind == Builder::SymbolSource::Kind::kLength) return with_rank(op::SequenceLength(value), rank);
  if (value.numel() == 1) return with_rank(value, rank);
  return op::Gather(flatten(value), compute(index, rank));
}

}  // namespace pt2onnx::inline graph
