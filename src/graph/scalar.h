#pragma once

#include <type_traits>

#include "graph/value.h"

namespace pt2onnx::inline graph {

/// A Python number, known or computed at run time. It has no dtype until it meets a tensor.
class Scalar {
 public:
  enum class Kind : uint8_t { kBool, kInt, kFloat, kComplex };

  Scalar() = default;
  template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Scalar(Number number) {
    if constexpr (std::is_floating_point_v<Number>) {
      kind_ = Kind::kFloat;
      real_ = number;
    } else {
      kind_ = std::is_same_v<Number, bool> ? Kind::kBool : Kind::kInt;
      integer_ = number;
    }
  }
  Scalar(Dim integer) : integer_(integer) {}
  static Scalar complex(double real, double imaginary);
  /// The only element of a tensor, as `item()` gives it.
  static Scalar item(Value tensor);

  Kind kind() const { return kind_; }
  bool is_known() const { return !value_ && integer_.is_static(); }
  /// Whether it is known to be this number.
  bool is(double number) const;
  /// These refuse the model unless the number is known.
  double to_double() const;
  double imaginary() const;
  bool to_bool() const;
  /// A float is truncated.
  Dim to_dim() const;
  /// A tensor of rank 0.
  Value as(DType dtype) const;
  /// What `torch.tensor(number)` gives: bool, int64, float32 or complex64.
  DType default_dtype() const;
  /// What Python computes in: bool, int64, float64 or complex128.
  DType exact_dtype() const;

 private:
  Kind kind_ = Kind::kInt;
  Dim integer_;
  double real_ = 0;
  double imaginary_ = 0;
  Value value_;  // A run-time bool, float or complex number, of rank 0.
};

/// A tensor, or a number that takes the dtype of the tensor beside it.
class Term {
 public:
  Term(Value tensor) : tensor_(tensor) {}
  template <typename Number, typename = std::enable_if_t<std::is_convertible_v<Number, Scalar>>>
  Term(Number number) : number_(number) {}

  Value tensor() const { return tensor_; }
  /// A number becomes a tensor of this dtype. A tensor is returned as it is.
  Value beside(DType dtype) const { return tensor_ ? tensor_ : number_.as(dtype); }

 private:
  Value tensor_;
  Scalar number_;
};

}  // namespace pt2onnx::inline graph
