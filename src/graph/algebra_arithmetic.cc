// The element-wise operators and reductions of graph/algebra.h.

#include <algorithm>

#include "graph/algebra.h"
#include "graph/builder.h"
#include "graph/ops.h"

namespace pt2onnx::inline graph {
namespace {

Value reduce(Op op, Value x, const Ints& axes, bool keep_axes) {
  Ints sorted = wrap_axes(axes, x.rank());
  if (sorted.empty() || x.rank() == 0) return x;
  std::sort(sorted.begin(), sorted.end());
  require(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(), "an axis is reduced twice");
  return Builder::current().emit(op, {x, ints(sorted)}, {Attribute::of("keepdims", int64_t{keep_axes})}).front();
}

bool is_bool(Value x) { return x.dtype() == DType::kBool; }

}  // namespace

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : op::Cast(x, {.to = dtype}); }

Value operator-(Value x) { return op::Neg(x); }
Value operator~(Value x) { return is_bool(x) ? op::Not(x) : op::BitwiseNot(x); }
Value operator+(Value a, const Term& b) { return op::Add(a, b.beside(a.dtype())); }
Value operator-(Value a, const Term& b) { return op::Sub(a, b.beside(a.dtype())); }
Value operator*(Value a, const Term& b) { return op::Mul(a, b.beside(a.dtype())); }
Value operator/(Value a, const Term& b) { return op::Div(a, b.beside(a.dtype())); }
Value operator+(const Scalar& a, Value b) { return b + a; }
Value operator-(const Scalar& a, Value b) { return a.as(b.dtype()) - b; }
Value operator*(const Scalar& a, Value b) { return b * a; }
Value operator/(const Scalar& a, Value b) { return a.as(b.dtype()) / b; }
Value operator&(Value a, const Term& b) { return (is_bool(a) ? op::And : op::BitwiseAnd)(a, b.beside(a.dtype())); }
Value operator|(Value a, const Term& b) { return (is_bool(a) ? op::Or : op::BitwiseOr)(a, b.beside(a.dtype())); }
Value operator<(Value a, const Term& b) { return op::Less(a, b.beside(a.dtype())); }
Value operator<=(Value a, const Term& b) { return op::LessOrEqual(a, b.beside(a.dtype())); }
Value operator>(Value a, const Term& b) { return op::Greater(a, b.beside(a.dtype())); }
Value operator>=(Value a, const Term& b) { return op::GreaterOrEqual(a, b.beside(a.dtype())); }
Value equal(Value a, const Term& b) { return op::Equal(a, b.beside(a.dtype())); }
Value not_equal(Value a, const Term& b) { return ~equal(a, b); }
Value minimum(Value a, const Term& b) { return op::Min({a, b.beside(a.dtype())}); }
Value maximum(Value a, const Term& b) { return op::Max({a, b.beside(a.dtype())}); }

Value where(Value condition, const Term& a, const Term& b) {
  const DType dtype = (a.tensor() ? a : b).tensor().dtype();
  const Value yes = a.beside(dtype);
  const Value no = b.beside(dtype);
  const std::optional<double> known = condition.known_number();
  if (!known) return op::Where(condition, yes, no);
  return expand(*known != 0 ? yes : no, broadcast(condition.shape(), broadcast(yes.shape(), no.shape())));
}

Value reduce_sum(Value x, const Ints& axes, bool keep_axes) { return reduce(Op::kReduceSum, x, axes, keep_axes); }
Value reduce_mean(Value x, const Ints& axes, bool keep_axes) { return reduce(Op::kReduceMean, x, axes, keep_axes); }
Value reduce_prod(Value x, const Ints& axes, bool keep_axes) { return reduce(Op::kReduceProd, x, axes, keep_axes); }
Value reduce_max(Value x, const Ints& axes, bool keep_axes) { return reduce(Op::kReduceMax, x, axes, keep_axes); }
Value reduce_min(Value x, const Ints& axes, bool keep_axes) { return reduce(Op::kReduceMin, x, axes, keep_axes); }

Ints all_axes(Value x) { return iota(0, x.rank()); }

Value view_as_real(Value complex) {
  if (const Node* source = producer(complex, Op::kViewAsComplex)) return source->input(0);
  require(is_complex(complex.dtype()), "a tensor of {} is not complex", complex.dtype());
  return Builder::current().emit(Op::kViewAsReal, {complex}).front();
}

Value view_as_complex(Value pairs) {
  if (const Node* source = producer(pairs, Op::kViewAsReal)) return source->input(0);
  require(component_dtype(complex_dtype(pairs.dtype())) == pairs.dtype(), "{} has no complex dtype", pairs.dtype());
  return Builder::current().emit(Op::kViewAsComplex, {pairs}).front();
}

}  // namespace pt2onnx::inline graph
