#include "interpret/operators/results.h"
#include "interpret/values/containers.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

/// PyTorch keeps the storage of a tensor that it resizes, so other views of it see something that we cannot tell.
void resize(Tensor& target, Value value) {
  Cell& old = target.storage();
  rebind(target, new_contiguous_tensor(value)->view);
  heap().mutate(old,
                Item::failed(Error(kUnknownAliasing, "a tensor is read after another view of its memory was resized")
                                 .help("use the operator's result instead of its `out` argument")));
}

void store(Tensor& target, const lower::Operand& result, bool may_resize) {
  if (result.kind() == lower::Operand::Kind::kQuantized) {
    if (heap().predates_trial(target.born)) refuse("a quantized tensor is changed in place in a branch or a loop");
    write(target.view, result.quantized().integers);
    target.quantization = result.quantized();
    return;
  }
  const Value value = cast(result.value(), target.dtype());
  if (may_resize && value.shape() != target.shape()) return resize(target, value);
  bool fits = value.rank() == target.rank();
  for (int64_t axis = 0; fits && axis < value.rank(); ++axis) fits = !known_ne(value.size(axis), target.shape()[axis]);
  require(fits, "a result of shape {} cannot be stored in a tensor of shape {}", value.shape(), target.shape());
  write(target.view, value);
}

void store(const Item& target, const lower::Operand& result, bool may_resize) {
  if (target.is(Item::Kind::kTensor)) return store(target.tensor(), result, may_resize);
  const Items targets = items_of(target);
  require(targets.size() == result.items().size(), "the operator is given the wrong number of tensors to write to");
  for (size_t i = 0; i < targets.size(); ++i) store(targets[i].tensor(), result.items()[i], may_resize);
}

}  // namespace

std::optional<Item> store_result(const BoundCall& call, const lower::Operand& result) {
  const std::vector<SchemaArgument>& declared = call.schema->arguments;
  Items targets;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (declared[i].is_out()) targets.push_back(call.arguments[i]);
  }
  const bool has_out = !targets.empty();
  if (!has_out && !declared.empty() && declared.front().is_written) targets.push_back(call.arguments.front());
  if (targets.empty()) return std::nullopt;
  if (targets.size() == 1) {
    store(targets.front(), result, has_out || call.name().starts_with("resize"));
    return targets.front();
  }
  for (size_t i = 0; i < targets.size(); ++i) store(targets[i], result.items().at(i), true);
  return Item::tuple(std::move(targets));
}

}  // namespace pt2onnx::interpret
