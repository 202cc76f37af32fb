#include "interpret/values/containers.h"

#include "graph/algebra.h"
#include "interpret/values/tensor.h"
#include "lower/shape/splits.h"

namespace pt2onnx::interpret {

using Kind = Item::Kind;

Item new_list(Items items) {
  heap().spend(std::ssize(items));
  return Item::reference(Kind::kList, heap().new_cell(Item::group(Kind::kItems, std::move(items))));
}

Item list_of_sizes(const Shape& sizes) { return new_list({sizes.begin(), sizes.end()}); }

Item new_sequence_list(Value sequence, bool holds_numbers, const std::vector<Cell*>& sources, const Pieces* pieces) {
  const Item contents = Item::sequence(heap().new_cell(Item(sequence), sources), holds_numbers, pieces);
  return Item::reference(Kind::kList, heap().new_cell(contents));
}

Item new_dict(Items entries) {
  heap().spend(std::ssize(entries));
  return Item::reference(Kind::kDict, heap().new_cell(Item::group(Kind::kEntries, std::move(entries))));
}

const Item* sequence_in(const Item& item) {
  return item.is(Kind::kList) && item.cell().item.is(Kind::kSequence) ? &item.cell().item : nullptr;
}

Items items_of(const Item& container) {
  const Item* sequence = sequence_in(container);
  if (sequence == nullptr) {
    const Items& items = (container.is(Kind::kList) ? container.cell().item : container).items();
    heap().spend(std::ssize(items) / 16);
    return items;
  }
  const Dim length = length_of(container);
  if (!length.is_static()) refuse("a list's length must be known at export time here, but it depends on the inputs");
  Items items;
  for (int64_t i = 0; i < length.value(); ++i) items.push_back(item_at(*sequence, i));
  return items;
}

const Items& entries_of(const Item& dict) {
  require(dict.checked().is(Kind::kDict), "{} is used as a dict", describe_kind(dict));
  if (dict.cell().item.is(Kind::kChoice)) refuse("which keys a dict has depends on the inputs");
  return dict.cell().item.items();
}

Dim length_of(const Item& container) {
  if (const Item* sequence = sequence_in(container)) {
    return sequence->pieces() != nullptr ? sequence->pieces()->count : sequence->cell().item.value().type().length;
  }
  if (container.is(Kind::kDict)) return entries_of(container).size() / 2;
  if (container.is(Kind::kString)) return container.text().size();
  return (container.is(Kind::kList) ? container.cell().item : container).items().size();
}

Item item_at(const Item& sequence, Dim position) {
  heap().spend();
  if (const Pieces* pieces = sequence.pieces()) {
    if (!pieces->size) return tensor_of(derive_view(pieces->whole, {Step::Kind::kSelect, {pieces->axis, position}}));
    const Dim start = from_front(position, pieces->count) * *pieces->size;
    return tensor_of(derive_view(pieces->whole, {Step::Kind::kSlice, {pieces->axis, start, start + *pieces->size, 1}}));
  }
  const Value value = lower::sequence_item(sequence.cell().item.value(), position);
  if (sequence.holds_numbers()) return Scalar::item(value);
  return new_tensor(value, std::nullopt, {&sequence.cell()});
}

Scalar number_of(const Item& item) { return item.is(Kind::kTensor) ? read(item.tensor()).scalar() : item.number(); }

Scalar truth_of(const Item& item) {
  if (item.is_none()) return false;
  if (item.is(Kind::kTensor)) return Scalar::item(cast(read(item.tensor()).value(), DType::kBool));
  const Scalar number = item.is(Kind::kNumber) ? item.number() : Scalar(length_of(item));
  if (number.is_known()) return number.to_bool();
  if (number.kind() == Scalar::Kind::kInt && known_ne(number.to_dim(), 0)) return true;
  return Scalar::item(number.as(DType::kBool));
}

lower::Operand operand_of(const Item& item) {
  switch (item.kind()) {
    case Kind::kNone:
      return {};
    case Kind::kNumber:
      return item.number();
    case Kind::kString:
      return std::string_view(item.text());
    case Kind::kList:
    case Kind::kTuple: {
      if (const Item* sequence = sequence_in(item)) return sequence->cell().item.value();
      const Nested nested;
      lower::Operands operands;
      for (const Item& part : items_of(item)) operands.push_back(operand_of(part));
      return operands;
    }
    default:
      return read(item.tensor());
  }
}

void collect_tensors(const Item& item, std::vector<Tensor*>& tensors) {
  if (item.is(Kind::kTensor)) {
    tensors.push_back(&item.tensor());
  } else if ((item.is(Kind::kList) || item.is(Kind::kTuple)) && sequence_in(item) == nullptr) {
    const Nested nested;
    for (const Item& part : items_of(item)) collect_tensors(part, tensors);
  }
}

}  // namespace pt2onnx::interpret
