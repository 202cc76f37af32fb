#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensor/constant.h"

namespace pt2onnx::inline program {

/// A tensor as it was saved: a view of a storage that others may share.
struct SavedTensor {
  std::shared_ptr<const Storage> storage;  // Null if only the type was saved, as for a trace's inputs.
  DType dtype = DType::kFloat32;
  Ints sizes = {};
  Ints strides = {};
  int64_t offset = 0;
  std::string name = {};  // In the state dict, if the reader knows it.
};

/// A node of the data that an archive holds: weights, attributes, literals, example inputs.
/// Nodes are shared where the saved objects were identical, and never form a cycle.
struct Data {
  enum class Kind : uint8_t {
    kNone,
    kBool,     // `integer`
    kInt,      // `integer`; also dtypes, layouts and memory formats, as c10 numbers them
    kFloat,    // `real`
    kComplex,  // `real`, `imaginary`
    kString,   // `text`; also devices
    kTensor,   // `tensor`. If it is quantized, `items` are scale and zero point, or scales, zero points and axis.
    kList,     // `items`
    kTuple,    // `items`
    kDict,     // `items`: keys and values in turn
    kObject,   // `text` is the class, and the one item its state: a dict of attributes, or __setstate__'s argument
    kEnum,     // `text` is the class, and the one item the value
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  double imaginary = 0;
  std::string text = {};
  std::shared_ptr<const SavedTensor> tensor = {};
  std::vector<std::shared_ptr<const Data>> items = {};
};

using DataPtr = std::shared_ptr<const Data>;

}  // namespace pt2onnx::inline program
