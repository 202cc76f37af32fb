// Parts of parts, parts of concatenations, and slices that are a Split.

#include "optimize/slices.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/rewrite.h"
#include "optimize/match.h"
#include "optimize/patterns.h"

namespace pt2onnx::optimize {
namespace {

/// Searching more parts than this for each user would take quadratic time.
constexpr size_t kMostSearchedParts = 64;

/// Starts, ends, axes and steps.
using Bounds = std::array<Ints, 4>;

std::optional<Bounds> known_bounds(const Node& slice) {
  Bounds bounds;
  for (size_t i = 0; i < bounds.size(); ++i) {
    std::optional<Ints> numbers = slice.input(i + 1) ? known_ints(slice.input(i + 1)) : std::nullopt;
    if (!numbers) return std::nullopt;
    bounds[i] = *std::move(numbers);
  }
  return bounds;
}

Value merge_slices_of_other_axes(Node& node) {
  const Node* inner = producer(node.input(0), Op::kSlice);
  if (!inner) return {};
  std::optional<Bounds> all = known_bounds(*inner);
  const std::optional<Bounds> outer = known_bounds(node);
  if (!all || !outer) return {};
  const Ints& axes = (*all)[2];
  if (std::find_first_of(axes.begin(), axes.end(), (*outer)[2].begin(), (*outer)[2].end()) != axes.end()) return {};
  Values inputs{inner->input(0)};
  for (size_t i = 0; i < all->size(); ++i) {
    (*all)[i].insert((*all)[i].end(), (*outer)[i].begin(), (*outer)[i].end());
    inputs.push_back(ints((*all)[i]));
  }
  return reapply(node, std::move(inputs));
}

Value merge_windows(Node& node) {
  const std::optional<Window> outer = as_window(node.output());
  const std::optional<Window> inner = producer(node.input(0), Op::kSlice) ? as_window(node.input(0)) : std::nullopt;
  if (!outer || !inner || outer->axis != inner->axis) return {};
  return slice(inner->source, inner->axis, inner->begin + outer->begin, inner->begin + outer->end);
}

/// The same window within the one part of a concatenation that holds it.
std::optional<Window> within_part(Window window) {
  const Node* joined = producer(window.source, Op::kConcat);
  if (!joined || joined->get_int("axis") != window.axis || joined->inputs.size() > kMostSearchedParts) return {};
  for (const Value part : joined->inputs) {
    if (window.begin < 0 || !part.size(window.axis).is_static()) break;
    const int64_t length = part.size(window.axis).value();
    if (window.end <= length) return Window{part, window.axis, window.begin, window.end};
    window.begin -= length;
    window.end -= length;
  }
  return std::nullopt;
}

Value slice_the_part(Node& node) {
  const std::optional<Window> whole = producer(node.input(0), Op::kConcat) ? as_window(node.output()) : std::nullopt;
  const std::optional<Window> part = whole ? within_part(*whole) : std::nullopt;
  return part ? slice(part->source, part->axis, part->begin, part->end) : Value();
}

Value select_from_the_part(Node& node) {
  const std::optional<Ints> index = node.input(1).rank() == 0 ? known_ints(node.input(1)) : std::nullopt;
  if (!index) return {};
  const std::optional<Window> part = within_part({node.input(0), node.get_int("axis"), index->at(0), index->at(0) + 1});
  return part ? select(part->source, part->axis, part->begin) : Value();
}

/// A window of one element that then loses its axis is a Gather.
Value gather_single_element(Node& node) {
  const Value part = node.input(0);
  const std::optional<Window> window = has_one_use(part) ? as_window(part) : std::nullopt;
  if (!window || part.size(window->axis) != 1 || node.output().shape() != without(part.shape(), window->axis))
    return {};
  return select(window->source, window->axis, window->begin);
}

struct Sibling {
  const Node* slice;
  Window window;
};

/// The lengths of the windows in order, if they cover their axis exactly once.
std::optional<Shape> tiling_lengths(std::vector<Sibling>& siblings) {
  std::stable_sort(siblings.begin(), siblings.end(), [](auto& a, auto& b) { return a.window.begin < b.window.begin; });
  Shape lengths;
  int64_t covered = 0;
  for (const auto& [slice, window] : siblings) {
    if (window.begin != covered || slice->scope != siblings[0].slice->scope) return std::nullopt;
    lengths.emplace_back(window.end - window.begin);
    covered = window.end;
  }
  const Window& any = siblings[0].window;
  return lengths.size() > 1 && any.source.size(any.axis) == covered ? std::optional(lengths) : std::nullopt;
}

}  // namespace

std::optional<Window> as_window(Value value) {
  const Node& node = value.node();
  if (node.op != Op::kSlice && node.op != Op::kSplit) return std::nullopt;
  const Value source = node.input(0);
  if (node.op == Op::kSplit) {
    if (node.outputs.size() > kMostSearchedParts) return std::nullopt;
    const int64_t axis = node.get_int("axis");
    Dim begin = 0;
    for (size_t i = 0; node.output(i) != value; ++i) begin = begin + node.output(i).size(axis);
    if (!is_static({begin, value.size(axis), source.size(axis)})) return std::nullopt;
    return Window{source, axis, begin.value(), begin.value() + value.size(axis).value()};
  }
  const std::optional<Bounds> bounds = known_bounds(node);
  if (!bounds || (*bounds)[3] != Ints{1}) return std::nullopt;
  const int64_t axis = (*bounds)[2][0];
  if (!is_static({source.size(axis), value.size(axis)})) return std::nullopt;
  const int64_t size = source.size(axis).value();
  const int64_t start = (*bounds)[0][0];
  const int64_t begin = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
  return Window{source, axis, begin, begin + value.size(axis).value()};
}

void split_instead_of_slicing() {
  Graph& graph = Builder::current().graph();
  if (!graph.any_node([](const Node& node) { return node.op == Op::kSlice; })) return;
  // The order of the groups depends on addresses, and nothing else depends on it.
  std::map<std::pair<const ValueData*, int64_t>, std::vector<Sibling>> groups;
  for (const Node* node : schedule(graph)) {
    const std::optional<Window> window = node->op == Op::kSlice ? as_window(node->output()) : std::nullopt;
    if (window) groups[{&window->source.data(), window->axis}].push_back({node, *window});
  }
  struct Tiling {
    int64_t axis;
    Shape lengths;
    Values parts;
  };
  std::vector<Tiling> tilings;
  std::unordered_map<const Node*, std::pair<size_t, size_t>> places;
  for (auto& [key, siblings] : groups) {
    std::optional<Shape> lengths = tiling_lengths(siblings);
    if (!lengths) continue;
    for (size_t i = 0; i < siblings.size(); ++i) places[siblings[i].slice] = {tilings.size(), i};
    tilings.push_back({key.second, *std::move(lengths), {}});
  }
  if (places.empty()) return;
  rewrite([&](const Node& node) -> Replacement {
    const auto place = places.find(&node);
    if (place == places.end()) return {};
    Tiling& tiling = tilings[place->second.first];
    if (tiling.parts.empty()) tiling.parts = split(node.input(0), tiling.axis, tiling.lengths);
    return {tiling.parts[place->second.second]};
  });
}

void add_slices(Patterns& patterns) {
  patterns.add(Op::kSlice, merge_windows);
  patterns.add(Op::kSlice, slice_the_part);
  patterns.add(Op::kSlice, merge_slices_of_other_axes);
  patterns.add(Op::kGather, select_from_the_part);
  patterns.add_where(is_reshaping, gather_single_element);
}

}  // namespace pt2onnx::optimize
