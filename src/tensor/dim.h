#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "support/error.h"

namespace pt2onnx::inline tensor {

struct DimExpr;

/// The bounds of an integer, both included. The extremes of int64 stand for no bound.
struct Range {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
};

/// An integer that is either known or an expression over symbols: a size, an index, a count.
/// Expressions are canonical, so `==` means "known to be equal", and `!=` only "not known to be".
class Dim {
 public:
  Dim() = default;
  template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
  Dim(Integer number) : number_(static_cast<int64_t>(number)) {}
  explicit Dim(const DimExpr* expr) : expr_(expr) {}
  /// Stands in a type for a size that only the running model knows. The builder gives each its own symbol.
  /// Arithmetic on it gives `unknown()` again.
  static Dim unknown();

  bool is_static() const { return expr_ == nullptr; }
  bool is_unknown() const;
  /// The number. Refuses the model if it is only known at run time.
  int64_t value() const;
  Range range() const;
  const DimExpr* expr() const { return expr_; }

  friend bool operator==(Dim a, Dim b) { return a.number_ == b.number_ && a.expr_ == b.expr_; }

 private:
  int64_t number_ = 0;
  const DimExpr* expr_ = nullptr;
};

using Ints = std::vector<int64_t>;
using Shape = std::vector<Dim>;

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim operator-(Dim a);
/// Python's `//` and `%`.
Dim floor_div(Dim a, Dim b);
Dim mod(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
Dim clamp(Dim a, Dim low, Dim high);
/// The size to which two sizes broadcast.
Dim broadcast(Dim a, Dim b);

/// Each is true only if it holds for every value of the symbols.
bool known_le(Dim a, Dim b);
bool known_lt(Dim a, Dim b);
bool known_ne(Dim a, Dim b);

Shape to_shape(const Ints& sizes);
bool is_static(const Shape& shape);
/// Refuses the model unless every size is static.
Ints to_ints(const Shape& shape);
Dim product(const Shape& shape);
Shape broadcast(const Shape& a, const Shape& b);
/// `shape[begin:end]`, as in Python.
Shape subshape(const Shape& shape, int64_t begin, int64_t end = INT64_MAX);
Shape join(Shape a, const Shape& b);
/// The shape with one size replaced, inserted or removed. Axes may be negative.
Shape with_size(Shape shape, int64_t axis, Dim size);
Shape with_inserted(Shape shape, int64_t axis, Dim size);
Shape without(Shape shape, int64_t axis);

/// The axis counted from the front. As in PyTorch, rank 0 accepts 0 and -1.
int64_t wrap_axis(int64_t axis, int64_t rank);
Ints wrap_axes(Ints axes, int64_t rank);
/// `begin`, `begin + 1`, ... up to but without `end`.
Ints iota(int64_t begin, int64_t end);

std::string to_string(Dim dim);
std::string to_string(const Shape& shape);

}  // namespace pt2onnx::inline tensor

template <>
struct fmt::formatter<pt2onnx::Dim> : pt2onnx::TextFormatter {};
template <>
struct fmt::formatter<pt2onnx::Shape> : pt2onnx::TextFormatter {};
