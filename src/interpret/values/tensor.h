#pragma once

// A tensor is a view of a storage. A write goes back through the view's steps to the storage, and other views
// replay their steps when they are next read.

#include <optional>

#include "interpret/values/heap.h"
#include "interpret/values/strides.h"
#include "lower/operand.h"

namespace pt2onnx::inline graph {
struct Block;
}

namespace pt2onnx::interpret {

/// How a view selects from its parent. The arguments are those of the ATen operator of the same name.
struct Step {
  /// Those from kExpand on have no inverse of their own.
  enum class Kind : uint8_t {
    kReshape,
    kPermute,
    kSlice,
    kSelect,
    kViewAsReal,
    kViewAsComplex,
    kExpand,
    kDiagonal,
    kUnfold,
    kAsStrided,
  };

  Kind kind = Kind::kReshape;
  lower::Operands arguments = {};
};

struct View {
  Cell* storage = nullptr;
  const View* parent = nullptr;  // Null for the view of the whole storage.
  Step step = {};
  ValueType type = {};
  Strides strides = {};

  /// The view's value for as long as the storage holds `contents`, in `block` and the blocks within it.
  mutable struct {
    Value contents;
    Value value;
    const Block* block = nullptr;
  } cache = {};
};

struct Tensor {
  const View* view = nullptr;  // Only operators such as `unsqueeze_` replace it.
  int64_t born = 0;
  std::optional<lower::Quantized> quantization = {};  // Without its integers, which the storage holds.
  bool is_traced_number = false;                      // A constant that a trace may have made of a Python number.
  const Doubt* rank_doubt = nullptr;                  // Its rank is PyTorch's only if this holds.
  /// A nested tensor is kept padded, with masks of the positions that attention sees and that keep their values.
  Value attended = {};
  Value kept = {};

  const Shape& shape() const { return view->type.shape; }
  int64_t rank() const { return std::ssize(shape()); }
  DType dtype() const { return view->type.dtype; }
  Cell& storage() const { return *view->storage; }
};

/// A tensor with a storage of its own, which may really be any of `sources`.
Tensor* new_tensor(Value value, Strides strides, const std::vector<Cell*>& sources = {});
Tensor* new_contiguous_tensor(Value value);
Tensor* tensor_of(const View* view);

/// `value` is what the step gives now.
const View* derive_view(const View* parent, Step step, Value value);
const View* derive_view(const View* parent, Step step);
/// The whole storage as a vector in the order of memory, and a view's first position in it.
const View* flat_storage(const View* view);
Dim storage_offset(const View* view);

Value read(const View* view);
/// A Value or a Quantized.
lower::Operand read(const Tensor& tensor);
/// The value has the view's dtype and shape.
void write(const View* view, Value value);
/// Points a tensor at another view, for all who hold it.
void rebind(Tensor& tensor, const View* view);

}  // namespace pt2onnx::interpret
