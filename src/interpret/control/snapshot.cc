#include "graph/builder.h"
#include "interpret/control/pattern.h"
#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {
namespace {

using Kind = Item::Kind;

void take_value(Pattern& pattern, Value value, const Outside& outside) {
  pattern.value = value;
  pattern.type = value.type();
  const auto hide = [&](Dim& size) {
    size = Builder::current().is_visible(size, outside.block) ? size : Dim::unknown();
  };
  for (Dim& size : pattern.type.shape) hide(size);
  hide(pattern.type.length);
}

void take_number(Pattern& pattern, const Scalar& number, const Outside& outside) {
  pattern.type = {number.exact_dtype()};
  if (number.kind() != Scalar::Kind::kInt) {
    pattern.is_fixed = number.is_known() || outside.has(number.as(number.exact_dtype()));
    return;
  }
  pattern.is_fixed = Builder::current().is_visible(number.to_dim(), outside.block);
  if (known_le(0, number.to_dim())) pattern.least = known_le(1, number.to_dim()) ? 1 : 0;
}

void take_tensor(Pattern& pattern, const Tensor& tensor, const Outside& outside) {
  pattern.is_fixed = outside.has(tensor.born);
  pattern.type = tensor.view->type;
  if (tensor.storage().item.is(Kind::kFailed)) {
    pattern.failure = tensor.storage().item;
  } else if (tensor.quantization || tensor.attended) {
    pattern.failure =
        Item::failed(Error(kUnsupportedUse, "a quantized or nested tensor comes out of a branch or a loop"));
  } else {
    take_value(pattern, read(tensor.view), outside);
    pattern.is_contiguous = is_contiguous(tensor.shape(), tensor.view->strides);
    pattern.sources = {&tensor.storage()};
  }
}

void take_sequence(Pattern& pattern, const Item& sequence, const Outside& outside) {
  Cell& storage = sequence.cell();
  pattern.is_fixed = outside.has(storage.born);
  pattern.holds_numbers = sequence.holds_numbers();
  pattern.sources = {&storage};
  if (storage.item.is(Kind::kFailed)) {
    pattern.failure = storage.item;
  } else {
    take_value(pattern, storage.item.value(), outside);
  }
}

}  // namespace

Outside Outside::here() { return {Builder::current().block(), heap().now()}; }

bool Outside::has(Value value) const { return value.node().scope->encloses(block); }

Pattern snapshot(const Item& item, const Outside& outside) {
  const Nested nested;
  Pattern pattern{.kind = item.kind(), .item = item};
  switch (item.kind()) {
    case Kind::kNumber:
      take_number(pattern, item.number(), outside);
      break;
    case Kind::kTensor:
      settle_rank(item);
      take_tensor(pattern, item.tensor(), outside);
      break;
    case Kind::kValue:
      take_value(pattern, item.value(), outside);
      break;
    case Kind::kSequence:
      take_sequence(pattern, item, outside);
      break;
    case Kind::kList:
    case Kind::kDict:
      pattern.is_fixed = outside.has(item.cell().born);
      pattern.sources = {&item.cell()};
      pattern.parts = {snapshot(item.cell().item, outside)};
      break;
    case Kind::kObject:
      pattern.is_fixed = outside.has(item.object().born);
      if (pattern.is_fixed) break;
      for (const auto& attribute : item.object().attributes)
        pattern.parts.push_back(snapshot(attribute.second.item, outside));
      break;
    case Kind::kChoice:
      take_value(pattern, item.value(), outside);
      [[fallthrough]];
    case Kind::kTuple:
    case Kind::kItems:
    case Kind::kEntries:
      for (const Item& part : item.items()) pattern.parts.push_back(snapshot(part, outside));
      break;
    default:
      pattern.is_fixed = true;
  }
  return pattern.is_fixed || pattern.failure.is_none() ? pattern : snapshot(pattern.failure, outside);
}

}  // namespace pt2onnx::interpret
