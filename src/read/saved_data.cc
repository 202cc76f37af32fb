#include "read/saved_data.h"

#include <algorithm>

#include "read/limits.h"

namespace pt2onnx::read {
namespace {

const Data& expect(const DataPtr& data, Data::Kind kind, std::string_view what) {
  if (data->kind != kind) damaged("a pickle has something else where {} belongs", what);
  return *data;
}

void check_bounds(const SavedTensor& tensor) {
  kTensorRank.check(std::ssize(tensor.sizes));
  const auto has_negative = [](const Ints& values) {
    return std::any_of(values.begin(), values.end(), [](int64_t value) { return value < 0; });
  };
  if (tensor.sizes.size() != tensor.strides.size() || has_negative(tensor.sizes) || has_negative(tensor.strides)) {
    damaged("a tensor has impossible sizes or strides");
  }
  if (tensor.storage) {
    const Constant view =
        Constant::view(tensor.storage, is_quantized(tensor.dtype) ? component_dtype(tensor.dtype) : tensor.dtype,
                       tensor.sizes, tensor.strides, tensor.offset);
    const int64_t most = std::max(kInflatedAllowance, kInflatedRatio * tensor.storage->size());
    ReadLimit{"bytes of a tensor whose strides repeat its elements", most}.check(view.byte_size());
  }
}

}  // namespace

DataPtr make_data(Data data) { return std::make_shared<const Data>(std::move(data)); }
DataPtr none_data() { return make_data({}); }
DataPtr bool_data(bool value) { return make_data({.kind = Data::Kind::kBool, .integer = value}); }
DataPtr int_data(int64_t value) { return make_data({.kind = Data::Kind::kInt, .integer = value}); }
DataPtr float_data(double value) { return make_data({.kind = Data::Kind::kFloat, .real = value}); }
DataPtr string_data(std::string_view text) {
  return make_data({.kind = Data::Kind::kString, .text = std::string(text)});
}

Data tensor_data(SavedTensor tensor) {
  check_bounds(tensor);
  return {.kind = Data::Kind::kTensor, .tensor = std::make_shared<const SavedTensor>(std::move(tensor))};
}

int64_t int_of(const DataPtr& data) { return expect(data, Data::Kind::kInt, "an integer").integer; }
const std::string& string_of(const DataPtr& data) { return expect(data, Data::Kind::kString, "a string").text; }
const SavedTensor& tensor_of(const DataPtr& data) { return *expect(data, Data::Kind::kTensor, "a tensor").tensor; }

const std::vector<DataPtr>& items_of(const DataPtr& data) {
  return data->kind == Data::Kind::kList ? data->items : expect(data, Data::Kind::kTuple, "a tuple").items;
}

const DataPtr& item_of(const DataPtr& data, int64_t index) {
  const std::vector<DataPtr>& items = items_of(data);
  if (index < 0 || index >= std::ssize(items)) damaged("a tuple in a pickle has no item {}", index);
  return items[index];
}

Ints ints_of(const DataPtr& data) {
  Ints values;
  for (const DataPtr& item : items_of(data)) values.push_back(int_of(item));
  return values;
}

void refuse_meta_weights() {
  throw Error(kBadFile, "the model's weights are on the `meta` device: they have sizes but no values")
      .help(
          "load real weights, then export again:\n"
          "  model.load_state_dict(state_dict, assign=True)\n"
          "  torch.export.save(torch.export.export(model.eval(), example_args), \"model.pt2\")");
}

}  // namespace pt2onnx::read
