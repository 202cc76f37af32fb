#pragma once

// What the layers share.

#include <optional>

#include "lower/lowering.h"

namespace pt2onnx::lower {

using OptionalValue = std::optional<Value>;

inline Value linear(Value x, Value weight, OptionalValue bias) { return call("linear", {x, weight, bias}).value(); }

/// A vector with an element for each channel, ready to broadcast over a batch of this rank.
inline Value along_channels(Value vector, int64_t rank) { return unsqueeze(vector, iota(1, rank - 1)); }

/// A layer's input with a batch axis, which PyTorch lets callers leave out and ONNX does not.
class Batch {
 public:
  Batch(Value x, int64_t spatial_rank) : is_added_(x.rank() == spatial_rank + 1) {
    require(is_added_ || x.rank() == spatial_rank + 2, "expected an input of rank {} or {}, but it has shape {}",
            spatial_rank + 1, spatial_rank + 2, x.shape());
    input_ = is_added_ ? unsqueeze(x, {0}) : x;
  }

  Value input() const { return input_; }
  /// A result in the form that the input had.
  Value restore(Value y) const { return is_added_ ? squeeze(y, {0}) : y; }
  Values restore(Values results) const {
    for (Value& y : results) y = restore(y);
    return results;
  }

 private:
  bool is_added_;
  Value input_;
};

inline Shape spatial_shape(Value batch) { return subshape(batch.shape(), 2); }
inline Shape with_spatial_shape(Value batch, const Shape& spatial) {
  return join(subshape(batch.shape(), 0, 2), spatial);
}
/// `[batch, channels, everything else]`.
inline Value flatten_planes(Value batch) {
  return reshape(batch, with_spatial_shape(batch, {product(spatial_shape(batch))}));
}

/// An argument with a number for each spatial axis, where one number stands for all.
inline Ints per_axis(const Ints& values, int64_t count) {
  if (values.size() == 1) return Ints(static_cast<size_t>(count), values[0]);
  require(std::ssize(values) == count, "expected 1 or {} numbers, one for each spatial axis, but got {}", count,
          values.size());
  return values;
}

/// ONNX's `pads` attribute.
inline Ints onnx_pads(Ints before, const Ints& after) {
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

/// How far a dilated kernel reaches.
inline Dim extent(Dim kernel, int64_t dilation) { return (kernel - 1) * dilation + 1; }

/// How many places a window takes on an axis whose size includes the padding.
inline Dim window_count(Dim padded_size, Dim extent, int64_t stride) {
  require(stride > 0, "a stride must be positive, but it is {}", stride);
  return floor_div(padded_size - extent, stride) + 1;
}

}  // namespace pt2onnx::lower
