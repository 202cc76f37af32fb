#include <algorithm>

#include "interpret/operators/recorded.h"
#include "interpret/operators/results.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpret {
namespace {

bool keeps_layout(const BoundCall& call) {
  return call.schema->is_pointwise || call.schema->index_of("memory_format").has_value() || call.name() == "to" ||
         call.name() == "type_as";
}

/// The order in memory of a result's axes, where nothing was recorded.
std::optional<Ints> inferred_order(const BoundCall& call, const Shape& shape) {
  const Ints contiguous = iota(0, std::ssize(shape));
  if (const Item& format = call["memory_format"]; !format.is_none()) {
    if (auto order = format_order(format.number().to_dim().value(), std::ssize(shape))) return order;
  }
  if (call.facts().layout == lower::ResultLayout::kOwn) return std::nullopt;
  if (shape.size() < 2 || call.facts().layout == lower::ResultLayout::kContiguous) return contiguous;
  std::vector<Tensor*> inputs;
  for (const Item& argument : call.arguments) collect_tensors(argument, inputs);
  const auto is_plain = [](const Tensor* input) { return is_contiguous(input->shape(), input->view->strides); };
  if (std::all_of(inputs.begin(), inputs.end(), is_plain)) return contiguous;
  if (!keeps_layout(call) || inputs.front()->shape() != shape) return std::nullopt;
  return memory_order(shape, inputs.front()->view->strides);
}

/// Makes items of a result's parts, which follow the recorded types in order.
class ItemMaker {
 public:
  ItemMaker(const BoundCall* call, const std::vector<const RecordedType*>& recorded)
      : call_(call), recorded_(recorded) {}

  Item make(const lower::Operand& result, bool is_tuple) {
    if (result.kind() == lower::Operand::Kind::kList) {
      Items items;
      for (const lower::Operand& part : result.items()) items.push_back(make(part, false));
      return is_tuple ? Item::tuple(std::move(items)) : new_list(std::move(items));
    }
    const RecordedType* recorded = next_ < recorded_.size() ? recorded_[next_] : nullptr;
    ++next_;
    switch (result.kind()) {
      case lower::Operand::Kind::kScalar:
        return result.scalar();
      case lower::Operand::Kind::kString:
        return Item::string(std::string(result.string()));
      case lower::Operand::Kind::kQuantized: {
        Tensor* tensor = new_tensor(result.quantized().integers, std::nullopt);
        tensor->quantization = result.quantized();
        return tensor;
      }
      case lower::Operand::Kind::kValue:
        return result.value().is_sequence() ? new_sequence_list(result.value(), false, {})
                                            : tensor(result.value(), recorded);
      default:
        return {};
    }
  }

 private:
  Item tensor(Value value, const RecordedType* recorded) const {
    std::optional<Ints> order = recorded != nullptr ? recorded_order(*recorded) : std::nullopt;
    if (!order && call_ != nullptr) order = inferred_order(*call_, value.shape());
    const bool is_known = order && order->size() == value.shape().size();
    return new_tensor(value, is_known ? Strides(dense_strides(value.shape(), *order)) : std::nullopt);
  }

  const BoundCall* call_;
  const std::vector<const RecordedType*>& recorded_;
  size_t next_ = 0;
};

}  // namespace

Item fresh_result(const BoundCall& call, const lower::Operand& result,
                  const std::vector<const RecordedType*>& recorded) {
  const std::vector<SchemaArgument>& declared = call.schema->results;
  ItemMaker maker(&call, recorded);
  if (declared.size() < 2) return maker.make(result, declared.empty() || !declared.front().type.is_list);
  Items items;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (i < result.items().size() && !result.items()[i].is_none()) {
      items.push_back(maker.make(result.items()[i], !declared[i].type.is_list));
    } else {
      maker.make({}, false);
      items.push_back(Item::failed(Error(kUnsupportedUse,
                                         "result {} of {} is used, but it only serves training and is not computed",
                                         i + 1, call.schema->name)));
    }
  }
  return Item::tuple(std::move(items));
}

Item item_of(const lower::Operand& result) { return ItemMaker(nullptr, {}).make(result, true); }

}  // namespace pt2onnx::interpret
