#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {

/// The item for data that holds only numbers, strings, lists and tuples.
Item plain_item(const Data& data);

/// The scale and zero point of a saved quantized tensor.
lower::Quantized quantization_of(const Data& data, DType integers);

/// Makes tensors of saved ones. Those that shared memory when they were saved share a storage.
class SavedTensors {
 public:
  explicit SavedTensors(bool is_opaque) : is_opaque_(is_opaque) {}

  /// The same tensor each time. A weight has a name, and a literal has none.
  Tensor* load(const Data& data, const std::string& name);

 private:
  struct Shared {
    const View* whole = nullptr;
    Value saved_contents = {};
    std::map<std::tuple<int64_t, Ints, Ints>, const View*> views = {};
  };

  const View* view_of(const SavedTensor& saved, const std::string& name);

  bool is_opaque_;
  std::unordered_map<const SavedTensor*, Tensor*> tensors_;
  std::map<std::pair<const Storage*, DType>, Shared> storages_;
};

}  // namespace pt2onnx::interpret
