#include "legalize/sequences/remove_sequences.h"

#include <algorithm>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "graph/walk.h"
#include "legalize/rulebook.h"
#include "legalize/sequences/packed_list.h"

namespace pt2onnx::legalize {
namespace {

constexpr int kCarriedSince = 13;

bool is_sequence(Value value) { return value && value.is_sequence(); }

bool gives_sequence(const Node& node) { return std::any_of(node.outputs.begin(), node.outputs.end(), is_sequence); }

bool cannot_stay(const Node& node, const Capabilities& target) {
  if (!gives_sequence(node) || node.op >= Op::kInput) return false;
  if (!node.blocks.empty() && target.opset() < kCarriedSince) return true;
  const auto fits = [&](Value output) { return target.gives(node.op, output.dtype()); };
  const bool splits = node.op == Op::kSplitToSequence;
  return !std::all_of(node.outputs.begin(), node.outputs.end(), fits) ||
         (splits && !target.takes(node.op, node.input(0).dtype()));
}

Dim position_in(const PackedList& list, Value position) {
  const Dim given = to_dim(position);
  return known_le(0, given) ? given : given - list.length() * clamp(given, -1, 0);
}

PackedList split_to_list(const Node& node) {
  const Value x = node.input(0), split = node.input(1);
  const int64_t axis = node.get_int("axis");
  if (!split) {
    return PackedList::of_rows(move_axis(node.get_int("keepdims") != 0 ? unsqueeze(x, {axis + 1}) : x, axis, 0));
  }
  if (split.rank() > 0) return PackedList::of_pieces(x, axis, cast(split, DType::kInt64));
  const Dim each = to_dim(split, {.min = 1});
  const Value left = to_value(x.size(axis)) - arange(ceil_div(x.size(axis), each)) * each;
  return PackedList::of_pieces(x, axis, minimum(left, each));
}

/// Builds a packed list beside each sequence. The sequences die as their last users are replaced.
class SequenceRemover {
 public:
  explicit SequenceRemover(const Capabilities& target) : target_(target) {}

  void run() {
    rewrite([this](Node& node) { return visit(node); });
    for (Value& output : builder_.graph().main().outputs) output = output.is_sequence() ? unpack(output) : output;
  }

 private:
  Replacement visit(const Node& node) {
    if (node.op == Op::kInput) {
      if (gives_sequence(node)) add_inputs_for(node.output());
    } else if (!node.blocks.empty()) {
      if (gives_sequence(node)) return carry_packed(node);
    } else if (gives_sequence(node)) {
      lists_.emplace(&node.output().data(), build(node));
    } else if (is_sequence(node.input(0))) {
      return {read(node)};
    }
    return {};
  }

  const PackedList& packed(Value sequence) const { return lists_.at(&resolve(sequence).data()); }

  PackedList build(const Node& node) const {
    switch (node.op) {
      case Op::kSequenceEmpty:
        return PackedList::empty(node.output().dtype());
      case Op::kSequenceConstruct: {
        std::vector<PackedList> items;
        for (const Value item : node.inputs) items.push_back(PackedList::of(item));
        return PackedList::join(items);
      }
      case Op::kSplitToSequence:
        return split_to_list(node);
      case Op::kSequenceInsert:
      case Op::kSequenceErase:
        return edit(node);
      case Op::kIdentity:
        return packed(node.input(0));
      default:
        refuse_opset(node, target_, "lists of tensors");
    }
  }

  PackedList edit(const Node& node) const {
    const PackedList& list = packed(node.input(0));
    const int64_t rank = node.output().rank();
    if (node.op == Op::kSequenceErase) {
      const Dim at = node.input(1) ? position_in(list, node.input(1)) : list.length() - 1;
      return PackedList::join({list.part(0, at, rank), list.part(at + 1, list.length(), rank)});
    }
    const PackedList item = PackedList::of(node.input(1));
    if (!node.input(2)) return PackedList::join({list, item});
    const Dim at = position_in(list, node.input(2));
    return PackedList::join({list.part(0, at, rank), item, list.part(at, list.length(), rank)});
  }

  Value read(const Node& node) const {
    const PackedList& list = packed(node.input(0));
    const Shape& item_shape = node.input(0).shape();
    if (node.op == Op::kSequenceLength) return to_value(list.length());
    if (node.op == Op::kSequenceAt) return list.item(position_in(list, node.input(1)), item_shape);
    if (node.op != Op::kConcatFromSequence) refuse_opset(node, target_, "lists of tensors");
    const int64_t axis = node.get_int("axis");
    return node.get_int("new_axis") != 0 ? list.stacked(axis, item_shape) : list.concatenated(axis, item_shape);
  }

  void add_inputs_for(Value sequence) {
    if (lists_.contains(&sequence.data())) return;
    const BlockScope scope(sequence.node().scope);
    if (scope.block()->parent == nullptr) refuse_opset(sequence.node(), target_, "a list of tensors as an input");
    const auto vector = [&](DType dtype) { return builder_.add_block_input({dtype, {Dim::unknown()}}); };
    const Values inputs = scope.block()->inputs;
    lists_.emplace(&sequence.data(),
                   PackedList{vector(sequence.dtype()), vector(DType::kInt64), vector(DType::kInt32)});
    scope.block()->inputs = inputs;  // `carry_packed` puts the new ones in their place.
  }

  Values spread(const Values& values) const {
    Values tensors;
    for (const Value value : values) {
      const Values parts = is_sequence(value) ? packed(value).vectors() : Values{value};
      tensors.insert(tensors.end(), parts.begin(), parts.end());
    }
    return tensors;
  }

  Replacement carry_packed(const Node& node) {
    for (Block* block : node.blocks) {
      for (const Value input : Values(block->inputs)) {
        if (input.is_sequence()) add_inputs_for(input);
      }
      block->inputs = spread(block->inputs);
      block->outputs = spread(block->outputs);
    }
    const Values tensors = builder_.emit_like(node, spread(node.inputs));
    Replacement outputs = node.outputs;
    auto next = tensors.begin();
    for (Value& output : outputs) {
      if (output.is_sequence()) {
        lists_.emplace(&output.data(), PackedList{next[0], next[1], next[2]});
        next += 3;
      } else {
        output = *next++;
      }
    }
    return outputs;
  }

  /// One SplitToSequence restores a list whose items differ on at most one axis.
  Value unpack(Value sequence) const {
    builder_.set_location(sequence.node().location);
    const PackedList& list = packed(sequence);
    const Shape& shape = sequence.shape();
    const auto is_unknown = [](Dim size) { return size.is_unknown(); };
    const auto ragged = std::find_if(shape.begin(), shape.end(), is_unknown);
    if (ragged == shape.end()) return op::SplitToSequence(list.stacked(0, shape), {}, {.keepdims = 0});
    if (std::any_of(ragged + 1, shape.end(), is_unknown))
      refuse_opset(sequence.node(), target_, "this list as a result");
    const int64_t axis = ragged - shape.begin();
    return op::SplitToSequence(list.concatenated(axis, shape), list.sizes_along(axis, sequence.rank()), {.axis = axis});
  }

  Builder& builder_ = Builder::current();
  const Capabilities& target_;
  std::unordered_map<const ValueData*, PackedList> lists_;
};

}  // namespace

void remove_sequences(const Capabilities& target) {
  Graph& graph = Builder::current().graph();
  if (!graph.any_node([](const Node& node) { return gives_sequence(node); })) return;
  const std::vector<Node*> nodes = schedule(graph);
  if (std::any_of(nodes.begin(), nodes.end(), [&](const Node* node) { return cannot_stay(*node, target); })) {
    SequenceRemover(target).run();
  }
}

}  // namespace pt2onnx::legalize
