// Types of sequences and of control flow.

#include "graph/builder.h"
#include "graph/control.h"
#include "graph/infer/rules.h"

namespace pt2onnx::inline graph::infer {
namespace {

ValueType sequence_of(ValueType item, Dim length) {
  item.is_sequence = true;
  item.length = length;
  return item;
}

ValueType item_of(Value sequence) { return {sequence.dtype(), sequence.shape()}; }

ValueType unite(const ValueType& a, const ValueType& b, std::string_view where) {
  const std::optional<ValueType> common = common_type(a, b);
  if (!common) refuse("{} are {} and {}, but ONNX needs one dtype and rank", where, a, b);
  return *common;
}

ValueType with_item(const ValueType& sequence, Value item) {
  return sequence_of(unite(sequence, sequence_of(item.type(), 1), "items of a list"), sequence.length + 1);
}

ValueType constructed(const Node& node) {
  ValueType type = sequence_of(node.input(0).type(), 0);
  for (const Value item : node.inputs) type = with_item(type, item);
  return type;
}

ValueType split_to_sequence(Node& node) {
  const Value x = node.input(0);
  const Value lengths = node.input(1);
  const int64_t axis = axis_of(node, x.rank());
  if (!lengths) {
    const bool keep = node.get_int("keepdims") != 0;
    return {x.dtype(), keep ? with_size(x.shape(), axis, 1) : without(x.shape(), axis), true, x.size(axis)};
  }
  if (lengths.rank() > 0) return {x.dtype(), with_size(x.shape(), axis, Dim::unknown()), true, lengths.size(0)};
  const Dim each = elements_of(lengths).front();
  const Dim length = mod(x.size(axis), each) == 0 ? each : Dim::unknown();
  return {x.dtype(), with_size(x.shape(), axis, length), true, ceil_div(x.size(axis), each)};
}

ValueType joined_items(Node& node) {
  const Value items = node.input(0);
  const Dim count = items.type().length;
  require(count != 0, "an empty list of tensors cannot be joined");
  if (node.get_int("new_axis") != 0) {
    return {items.dtype(), with_inserted(items.shape(), axis_of(node, items.rank() + 1), count)};
  }
  const int64_t axis = axis_of(node, items.rank());
  return {items.dtype(), with_size(items.shape(), axis, items.size(axis) * count)};
}

/// The type as seen from outside the block that computed it.
ValueType seen_outside(ValueType type) {
  const Builder& builder = Builder::current();
  const auto hide = [&](Dim& dim) { dim = builder.is_visible(dim, builder.block()) ? dim : Dim::unknown(); };
  for (Dim& dim : type.shape) hide(dim);
  hide(type.length);
  return type;
}

Types branches(const Node& node) {
  const Values& first = node.blocks.at(0)->outputs;
  const Values& second = node.blocks.at(1)->outputs;
  ensure(first.size() == second.size(), "the branches of an If have {} and {} results", first.size(), second.size());
  Types types;
  for (size_t i = 0; i < first.size(); ++i) {
    types.push_back(seen_outside(unite(first[i].type(), second[i].type(), "the results of two branches")));
  }
  return types;
}

Types loop_results(const Node& node) {
  const Block& body = *node.blocks.at(0);
  const bool runs_to_count = node.input(0) && (!node.input(1) || node.input(1).known_number() == 1) &&
                             (body.outputs.at(0) == body.inputs.at(1) || body.outputs.at(0).known_number() == 1);
  const Dim steps = runs_to_count ? max(elements_of(node.input(0)).front(), 0) : Dim::unknown();
  Types types;
  for (size_t i = 1; i < body.outputs.size(); ++i) {
    const ValueType& last = body.outputs[i].type();
    const bool is_carried = i + 1 < body.inputs.size();
    types.push_back(seen_outside(is_carried ? unite(node.input(i + 1).type(), last, "the values of a loop's variable")
                                            : ValueType{last.dtype, join({steps}, last.shape)}));
  }
  return types;
}

}  // namespace

Types sequence_or_control(Node& node) {
  const Value x = node.input(0);
  switch (node.op) {
    case Op::kIdentity:
      return {x.type()};
    case Op::kSequenceEmpty:
      return {sequence_of({node.find("dtype") != nullptr ? node.get_dtype("dtype") : DType::kFloat32}, 0)};
    case Op::kSequenceConstruct:
      return {constructed(node)};
    case Op::kSequenceInsert:
      return {with_item(x.type(), node.input(1))};
    case Op::kSequenceErase:
      return {sequence_of(x.type(), x.type().length - 1)};
    case Op::kSequenceAt:
      require(x.type().length != 0, "an empty list has no items");
      return {item_of(x)};
    case Op::kSequenceLength:
      return {{DType::kInt64, {}}};
    case Op::kSplitToSequence:
      return {split_to_sequence(node)};
    case Op::kConcatFromSequence:
      return {joined_items(node)};
    case Op::kIf:
      return branches(node);
    case Op::kLoop:
      return loop_results(node);
    default:
      return {};
  }
}

}  // namespace pt2onnx::inline graph::infer
