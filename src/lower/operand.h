#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "graph/scalar.h"
#include "graph/value.h"

namespace pt2onnx::lower {

/// A quantized tensor: `(integers - zero_point) * scale`.
struct Quantized {
  Value integers;
  Value scale;                       // float32; 1-d if there is an axis.
  Value zero_point;                  // In the integers' dtype.
  std::optional<int64_t> axis = {};  // Set if it is quantized per channel.
};

/// An argument or a result of a lowering. Unlike the interpreter's values it has no identity and never changes.
/// A dtype is its c10 number, a device is a string, a tuple or a packed weight is a list, and a list of tensors of
/// unknown length is a `Value` that is a sequence.
class Operand {
 public:
  enum class Kind : uint8_t { kNone, kValue, kQuantized, kScalar, kString, kList };

  Operand() = default;
  Operand(std::nullopt_t /*unused*/) {}
  Operand(Value value);  // An absent one is None.
  Operand(const Quantized& tensor);
  template <typename Number, typename = std::enable_if_t<std::is_convertible_v<Number, Scalar>>>
  Operand(Number number) : kind_(Kind::kScalar), scalar_(number) {}
  Operand(DType dtype);
  Operand(std::string_view text);
  Operand(const char* text) : Operand(std::string_view(text)) {}
  Operand(std::vector<Operand> items);
  template <typename T>
  Operand(const std::vector<T>& items) : Operand(std::vector<Operand>(items.begin(), items.end())) {}
  template <typename T>
  Operand(const std::optional<T>& item) : Operand(item ? Operand(*item) : Operand()) {}

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }
  /// These throw if the operand is of another kind, but `value` makes a number a tensor of its default dtype, and
  /// `scalar` takes a tensor's only element.
  Value value() const;
  Scalar scalar() const;
  const Quantized& quantized() const;
  std::string_view string() const;
  const std::vector<Operand>& items() const;

 private:
  Kind kind_ = Kind::kNone;
  Quantized tensor_;  // A plain value is just the `integers`.
  Scalar scalar_;
  std::string string_;
  std::vector<Operand> items_;
};

using Operands = std::vector<Operand>;

}  // namespace pt2onnx::lower
