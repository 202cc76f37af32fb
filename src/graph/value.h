#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tensor/dim.h"
#include "tensor/dtype.h"

namespace pt2onnx::inline tensor {
class Constant;
}

namespace pt2onnx::inline graph {

struct Node;
struct ValueData;

/// Every value has a known dtype and rank.
struct ValueType {
  DType dtype = DType::kFloat32;
  Shape shape = {};  // Of a sequence: that of its items, with `Dim::unknown()` where they differ.
  bool is_sequence = false;
  Dim length = {};  // Of a sequence.

  bool operator==(const ValueType&) const = default;
};

std::string to_string(const ValueType& type);

/// A handle to a tensor, or a sequence of tensors, in the graph being built. `==` compares identity.
/// The default one is absent, as an omitted optional input is.
class Value {
 public:
  Value() = default;
  explicit Value(ValueData* data) : data_(data) {}
  explicit operator bool() const { return data_ != nullptr; }
  friend bool operator==(Value a, Value b) { return a.data_ == b.data_; }

  const ValueType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  bool is_sequence() const { return type().is_sequence; }
  /// The axis may be negative. As in PyTorch's kernels, a scalar has size 1 on axes 0 and -1.
  Dim size(int64_t axis) const;
  Dim numel() const { return product(shape()); }
  bool known_empty() const { return numel() == 0; }

  /// The tensor, if it is known at export time.
  const Constant* constant() const;
  /// The number, if the value is a real constant of one element.
  std::optional<double> known_number() const;
  /// The elements of a small integer or bool tensor, if they are known as numbers or expressions.
  const Shape* contents() const;

  Node& node() const;
  ValueData& data() const {
    ensure(data_ != nullptr, "an absent value was used");
    return *data_;
  }

 private:
  ValueData* data_ = nullptr;
};

using Values = std::vector<Value>;

/// An optional input of an ONNX operator.
struct MaybeValue : Value {
  MaybeValue() = default;
  MaybeValue(Value value) : Value(value) {}
  MaybeValue(std::optional<Value> value) : Value(value.value_or(Value())) {}
  MaybeValue(std::nullopt_t /*unused*/) {}
};

}  // namespace pt2onnx::inline graph

template <>
struct fmt::formatter<pt2onnx::ValueType> : pt2onnx::TextFormatter {};
