// Indexing that a simpler operator can do.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/ops.h"
#include "optimize/match.h"
#include "optimize/patterns.h"
#include "optimize/reshapes.h"
#include "optimize/slices.h"

namespace pt2onnx::optimize {
namespace {

/// Runtimes gather shorter slices than this more slowly than they expand or concatenate them.
constexpr int64_t kShortestSlice = 8;
constexpr int64_t kMostIndices = 1024;

bool is_quick_to_gather(Value x, int64_t axis, Dim count) {
  return axis < x.rank() - 1 && known_le(kShortestSlice, x.size(-1)) && x.size(axis).is_static() && count.is_static() &&
         count.value() <= kMostIndices && !x.constant();
}

/// Unsqueeze, Expand and Reshape that repeat each slice of an axis, as grouped attention does its heads.
Value gather_repeats(Node& node) {
  const Node* expansion = sole_producer(node.input(0), Op::kExpand);
  if (!expansion) return {};
  const Value x = before_reshaping(expansion->input(0));
  const Shape& result = node.output().shape();
  if (x.rank() != node.output().rank() || x.known_empty() || x.shape() == result) return {};
  const int64_t axis = std::mismatch(result.begin(), result.end(), x.shape().begin()).first - result.begin();
  if (!is_quick_to_gather(x, axis, result[axis])) return {};
  const int64_t repeats = result[axis].value() / x.size(axis).value();
  if (expansion->input(0).shape() != with_inserted(x.shape(), axis + 1, 1) ||
      node.input(0).shape() != with_inserted(x.shape(), axis + 1, repeats) ||
      result != with_size(x.shape(), axis, x.size(axis) * repeats)) {
    return {};
  }
  Ints indices = iota(0, result[axis].value());
  for (int64_t& index : indices) index /= repeats;
  return op::Gather(x, ints(indices), {.axis = axis});
}

/// Windows of one axis that are joined again in another order, as in a roll.
Value gather_windows(Node& node) {
  const int64_t axis = node.get_int("axis");
  const Value x = node.input(0).node().input(0);
  if (!as_window(node.input(0)) || !is_quick_to_gather(x, axis, node.output().size(axis))) return {};
  Ints indices;
  for (const Value part : node.inputs) {
    const std::optional<Window> window = has_one_use(part) ? as_window(part) : std::nullopt;
    if (!window || window->source != x || window->axis != axis) return {};
    for (int64_t i = window->begin; i < window->end; ++i) indices.push_back(i);
  }
  return op::Gather(x, ints(indices), {.axis = axis});
}

/// Indexing with 0, 1, ... is slicing.
Value slice_instead_of_counting(Node& node) {
  const Value x = node.input(0);
  const Value indices = node.input(1);
  const int64_t axis = node.get_int("axis");
  if (const Constant* numbers = foldable(indices)) {
    const bool takes_all = x.size(axis) == numbers->numel() && numbers->ints() == iota(0, numbers->numel());
    return takes_all ? reshape_cheaply(x, node.output().shape()) : Value();
  }
  const Node* range = producer(indices, Op::kRange);
  if (!range || !is_all(range->input(0), 0) || !is_all(range->input(2), 1)) return {};
  if (!is_known_before(indices.shape(), *range)) return {};
  return indices.size(0) == x.size(axis) ? x : op::Slice(x, ints({0}), sizes(indices.shape()), ints({axis}), ints({1}));
}

/// Taking one slice first leaves less to transpose, and often nothing.
Value select_before_transposing(Node& node) {
  const Node* step = producer(node.input(0), Op::kTranspose);
  if (!step || node.input(1).rank() != 0) return {};
  Ints order = step->get_ints("perm");
  const int64_t axis = order[node.get_int("axis")];
  std::erase(order, axis);
  if (!std::is_sorted(order.begin(), order.end())) return {};
  return op::Gather(step->input(0), node.input(1), {.axis = axis});
}

/// One of the coordinates that GatherND's indices were stacked from, before it was broadcast against the others.
Value before_broadcasting(Value column) {
  if (!is_reshaping(column.node().op) || column.node().input(0).shape() != subshape(column.shape(), 0, -1))
    return column;
  const Value grid = column.node().input(0);
  return producer(grid, Op::kExpand) ? grid.node().input(0) : grid;
}

/// Coordinates that each vary along an axis of their own, in order, index one axis after the other.
Value gather_axis_by_axis(Node& node) {
  const Node* stacked = producer(node.input(1), Op::kConcat);
  const int64_t grid_rank = node.input(1).rank() - 1;
  if (!stacked || node.get_int("batch_dims") != 0 || stacked->get_int("axis") != grid_rank) return {};
  Value result = node.input(0);
  Shape grid(grid_rank, 1);
  int64_t first_free = 0;
  for (int64_t k = 0; k < std::ssize(stacked->inputs); ++k) {
    Value line = stacked->input(k);
    if (line.size(-1) != 1) return {};
    line = before_broadcasting(line);
    const Shape shape = line == stacked->input(k) ? subshape(line.shape(), 0, -1) : line.shape();
    const auto varying = std::find_if(shape.begin(), shape.end(), [](Dim size) { return size != 1; });
    if (varying != shape.end()) {
      const int64_t axis = grid_rank - (shape.end() - varying);
      if (axis < first_free || *varying != line.numel()) return {};
      grid[axis] = *varying;
      first_free = axis + 1;
    }
    line = reshape_cheaply(before_reshaping(line), {line.numel()});
    if (!line) return {};
    result = op::Gather(result, line, {.axis = k});
  }
  return grid == subshape(node.input(1).shape(), 0, -1) ? reshape_cheaply(result, node.output().shape()) : Value();
}

}  // namespace

void add_repeating_gathers(Patterns& patterns) { patterns.add(Op::kReshape, gather_repeats); }

void add_gathers(Patterns& patterns) {
  patterns.add(Op::kConcat, gather_windows);
  patterns.add(Op::kGather, slice_instead_of_counting);
  patterns.add(Op::kGather, select_before_transposing);
  patterns.add(Op::kGatherND, gather_axis_by_axis);
}

}  // namespace pt2onnx::optimize
