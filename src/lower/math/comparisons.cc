// Comparisons and logic.

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

Value less(Value a, Value b) { return a.dtype() == DType::kBool ? ~a & b : a < b; }
Value less_equal(Value a, Value b) { return a.dtype() == DType::kBool ? ~a | b : a <= b; }
Value greater(Value a, Value b) { return a.dtype() == DType::kBool ? a & ~b : a > b; }
Value greater_equal(Value a, Value b) { return a.dtype() == DType::kBool ? a | ~b : a >= b; }

template <Value (*kOperator)(Value, Value)>
Value logical(Value a, Value b) {
  return kOperator(is_nonzero(a), is_nonzero(b));
}

Value is_close(Value a, Value b, double rtol, double atol, bool equal_nan) {
  Value close = is_equal(a, b);
  if (equal_nan) close = close | (is_nan(a) & is_nan(b));
  if (rtol == 0 && atol == 0) return close;
  const Value error = abs(to_inexact(a) - to_inexact(b));
  return close | ((error < kInfinity) & (error <= atol + abs(to_inexact(b) * rtol)));
}

Value all_true(Value x) { return all(x, all_axes(x)); }

Scalar all_close(Value a, Value b, double rtol, double atol, bool equal_nan) {
  return Scalar::item(all_true(is_close(a, b, rtol, atol, equal_nan)));
}

/// Whether two tensors have one shape and the same elements.
Scalar same_tensor(Value a, Value b) {
  if (a.rank() != b.rank()) return false;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    if (known_ne(a.size(axis), b.size(axis))) return false;
  }
  const auto compare = [&] { return Values{all_true(is_equal(a, b))}; };
  if (a.shape() == b.shape()) return Scalar::item(compare()[0]);
  const auto differ = [] { return Values{Scalar(false).as(DType::kBool)}; };
  return Scalar::item(branch(all_true(equal(sizes(a.shape()), sizes(b.shape()))), compare, differ)[0]);
}

}  // namespace

void register_comparisons(Registry& r) {
  constexpr Promote kCommon = Promote::kCommon;
  r.add("eq.Tensor eq.Scalar prims::eq", is_equal).promote(kCommon).complex();
  r.add("ne.Tensor ne.Scalar not_equal.Tensor not_equal.Scalar prims::ne",
        [](Value a, Value b) { return ~is_equal(a, b); })
      .promote(kCommon)
      .complex();
  r.add("lt.Tensor lt.Scalar less.Tensor less.Scalar prims::lt", less).promote(kCommon);
  r.add("le.Tensor le.Scalar less_equal.Tensor less_equal.Scalar prims::le", less_equal).promote(kCommon);
  r.add("gt.Tensor gt.Scalar greater.Tensor greater.Scalar prims::gt", greater).promote(kCommon);
  r.add("ge.Tensor ge.Scalar greater_equal.Tensor greater_equal.Scalar prims::ge", greater_equal).promote(kCommon);
  r.add("isclose", is_close).promote(kCommon).complex();
  r.add("allclose", all_close).promote(kCommon).complex();
  r.add("equal", same_tensor).promote(kCommon).complex();

  r.add("logical_not", [](Value x) { return ~is_nonzero(x); }).complex();
  r.add("logical_and", logical<op::And>).complex();
  r.add("logical_or", logical<op::Or>).complex();
  r.add("logical_xor", logical<op::Xor>).complex();
}

}  // namespace pt2onnx::lower::math
