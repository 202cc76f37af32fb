// Other spellings of the same nodes, for targets that lack some forms of an operator.

#include <algorithm>

#include "legalize/indices.h"
#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

/// Scalars as vectors of one element.
Value elementwise_on_vectors(const Node& node) {
  if (node.output().rank() != 0) return {};
  Values inputs = node.inputs;
  for (size_t i = 0; i < (node.op == Op::kClip ? 1 : inputs.size()); ++i) inputs[i] = at_least_1d(inputs[i]);
  return reshape(redo(node, inputs), {});
}

Value truth_by_comparing(const Node& node) {
  return node.output().dtype() == DType::kBool && is_floating(node.input(0).dtype()) ? not_equal(node.input(0), 0)
                                                                                     : Value();
}

Value vector_as_column(const Node& node) {
  if (node.input(0).rank() != 1) return {};
  return reshape(redo(node, {unsqueeze(node.input(0), {1})}), node.output().shape());
}

/// Keeps a runtime from fusing the node with those before it.
Values behind_fences(const Node& node, const Capabilities& target) {
  if (target.lacking_form(node)->describe(node).find(".source") == std::string::npos) return {};
  Values inputs = node.inputs;
  for (Value& input : inputs) {
    if (input && is_floating(input.dtype()) && !input.constant()) input = fenced(input);
  }
  return inputs == node.inputs ? Values() : Builder::current().emit_like(node, inputs);
}

/// Each place is compared with each update, so this is for few of them.
Value scatter_by_comparing(const Node& node) {
  constexpr int64_t kMostPairs = 1 << 22;
  const Value x = node.input(0), updates = node.input(2);
  const int64_t axis = node.get_int("axis");
  const std::string_view reduction = node.get_string("reduction");
  if (reduction == "none" || without(x.shape(), axis) != without(updates.shape(), axis) || x.dtype() == DType::kBool)
    return {};
  if (!known_le(updates.numel() * x.size(axis), kMostPairs) || updates.known_empty()) return {};
  const Value index = unsqueeze(from_front(node.input(1), x.size(axis)), {axis});
  const Value hits = equal(index, arange_along(x.size(axis), axis, x.rank() + 1)), terms = unsqueeze(updates, {axis});
  if (reduction == "add") return x + reduce_sum(where(hits, terms, 0), {axis + 1});
  if (reduction == "mul") return x * reduce_prod(where(hits, terms, 1), {axis + 1});
  if (reduction == "max") return maximum(x, reduce_max(where(hits, terms, lowest(x.dtype())), {axis + 1}));
  return minimum(x, reduce_min(where(hits, terms, highest(x.dtype())), {axis + 1}));
}

Value scatter_into_vector(const Node& node, const Capabilities& target) {
  const Value x = node.input(0), index = node.input(1);
  const std::string_view reduction = node.get_string("reduction");
  if (!target.has(Op::kScatterND)) return {};
  Values place = coordinates(index.shape());
  place[node.get_int("axis")] = from_front(index, x.size(node.get_int("axis")));
  const Value rows = unsqueeze(flatten(flat_index(place, x.shape())), {1});
  return reshape_like(op::ScatterND(flatten(x), rows, flatten(node.input(2)), {.reduction = std::string(reduction)}),
                      x);
}

/// Runs each direction forwards over the whole length, on sequences that are turned round within their own lengths.
Values recurrence_without_lengths(const Node& node) {
  const Value x = node.input(0);
  if (!node.input(4) || (node.outputs.size() > 2 && node.output(2).data().uses > 0)) return {};
  const Value time = arange_along(x.size(0), 0, 2), lengths = cast(node.input(4), DType::kInt64),
              is_running = time < lengths;
  const auto at_times = [&](Value steps, Value times) {
    const Value rows = reshape(steps, {steps.size(0) * steps.size(1), steps.size(2)});
    return op::Gather(rows, times * steps.size(1) + arange(steps.size(1)));
  };
  const Value turned = where(is_running, lengths - 1 - time, time);
  Values results, finals;
  for (int64_t direction = 0; direction < node.input(1).size(0).value(); ++direction) {
    const bool is_backwards = direction == 1 || node.get_string("direction") == "reverse";
    Node plain{.op = node.op, .inputs = node.inputs, .attributes = node.attributes};
    plain.inputs[4] = {};
    for (Value& input : plain.inputs) input = input && input != x ? slice(input, 0, direction, direction + 1) : input;
    if (is_backwards) plain.inputs[0] = at_times(x, turned);
    plain.set("direction", std::string_view("forward"));
    if (const Attribute* names = node.find("activations")) {
      const std::ptrdiff_t count = std::ssize(names->strings) / node.input(1).size(0).value();
      const auto first = names->strings.begin() + direction * count;
      plain.set("activations", std::vector<std::string>(first, first + count));
    }
    const Value y = squeeze(Builder::current().emit(std::move(plain)).front(), {1});
    finals.push_back(at_times(y, lengths - 1));
    results.push_back(where(unsqueeze(is_running, {2}), is_backwards ? at_times(y, turned) : y, 0));
  }
  return {stack(results, 1), stack(finals, 0)};
}

}  // namespace

void register_variants(Rulebook& rules) {
  for (int index = 0; index < static_cast<int>(Op::kInput); ++index) {
    const auto op = static_cast<Op>(index);
    rules.vary({op}, behind_fences);
    if (has_trait(op, Trait::kElementwise)) rules.vary({op}, elementwise_on_vectors);
  }
  rules.vary({Op::kRandomNormalLike, Op::kRandomUniformLike}, elementwise_on_vectors);
  rules.vary({Op::kCast}, truth_by_comparing);
  rules.vary({Op::kArgMax, Op::kArgMin, Op::kLogSoftmax, Op::kSoftmax}, vector_as_column);
  rules.vary({Op::kScatterElements}, scatter_by_comparing);
  rules.vary({Op::kScatterElements}, scatter_into_vector);
  rules.vary({Op::kLSTM, Op::kGRU, Op::kRNN}, recurrence_without_lengths);
}

}  // namespace pt2onnx::legalize
