#include "legalize/complex/parts.h"

#include <numbers>

#include "graph/algebra.h"
#include "graph/graph.h"
#include "graph/ops.h"

namespace pt2onnx::legalize {
namespace {

/// The tensor that was stacked into `pairs` at this position, if that is how they were made.
Value stacked_part(Value pairs, size_t position) {
  const Node* joined = producer(pairs, Op::kConcat);
  if (joined == nullptr || joined->inputs.size() != 2 || joined->get_int("axis") != pairs.rank() - 1) return {};
  const Node* raised = producer(joined->input(position), Op::kUnsqueeze);
  if (raised == nullptr) return {};
  const Ints axes = wrap_axes(known_ints(raised->input(1)).value(), pairs.rank());
  return axes == Ints{pairs.rank() - 1} ? raised->input(0) : Value();
}

/// A positive number near the magnitude. Dividing by it keeps squares from overflowing or vanishing.
Value scale_of(const Parts& z) {
  const Value larger = maximum(op::Abs(z.re), op::Abs(z.im));
  return where((larger > 0) & ~op::IsInf(larger), larger, 1);
}

Value magnitude(const Parts& z) {
  const Value scale = scale_of(z), re = z.re / scale, im = z.im / scale;
  return op::Sqrt(re * re + im * im) * scale;
}

/// True for -0 too, which picks the side of a cut.
Value is_negative(Value x) { return (x < 0) | (1 / x < 0); }

Value with_sign_of(Value x, Value signed_like) { return where(is_negative(signed_like), -x, x); }

Value angle(const Parts& z) {
  const Value slope = where(equal(z.im, 0), 0, op::Abs(z.im) / op::Abs(z.re));
  const Value acute = op::Atan(slope);
  return with_sign_of(where(is_negative(z.re), std::numbers::pi - acute, acute), z.im);
}

Value is_zero(const Parts& z) { return equal(z.re, 0) & equal(z.im, 0); }

}  // namespace

Parts parts_of(Value z) {
  if (!is_complex(z.dtype())) return {z, full_like(z, 0)};
  const Value pairs = view_as_real(z);
  const auto part = [&](size_t position) {
    const Value known = stacked_part(pairs, position);
    return known ? known : select(pairs, -1, position);
  };
  return {part(0), part(1)};
}

Value to_complex(const Parts& z) {
  const Shape shape = broadcast(z.re.shape(), z.im.shape());
  return view_as_complex(stack({expand(z.re, shape), expand(z.im, shape)}, -1));
}

Parts operator*(const Parts& a, const Parts& b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

Parts operator/(const Parts& a, const Parts& b) {
  const Value scale = scale_of(b), is_pole = is_zero(b);
  const Parts conjugate{b.re / scale + cast(is_pole, scale.dtype()), -b.im / scale};
  const Value divisor = b.re * conjugate.re - b.im * conjugate.im;
  const Parts product = a * conjugate;
  return {product.re / divisor, product.im / divisor};
}

Parts reciprocal(const Parts& z) { return parts_of(Scalar(1).as(z.re.dtype())) / z; }

Parts exponential(const Parts& z) {
  const Value length = op::Exp(z.re);
  return {length * op::Cos(z.im), where(equal(z.im, 0), z.im, length * op::Sin(z.im))};
}

Parts logarithm(const Parts& z) { return {op::Log(magnitude(z)), angle(z)}; }

/// The larger part comes from a sum, and the smaller from that, so that nothing cancels.
Parts square_root(const Parts& z) {
  const Value larger = op::Sqrt(magnitude(z) * 0.5 + op::Abs(z.re) * 0.5);
  const Value smaller = where(equal(larger, 0), 0, op::Abs(z.im) / (larger * 2));
  const Value is_left = z.re < 0;
  return {where(is_left, smaller, larger), with_sign_of(where(is_left, larger, smaller), z.im)};
}

Parts power(const Parts& base, const Parts& exponent) {
  const Parts general = exponential(exponent * logarithm(base));
  const Value is_one = is_zero(exponent), vanishes = is_zero(base) & (exponent.re > 0);
  return {where(is_one, 1, where(vanishes, 0, general.re)), where(is_one | vanishes, 0, general.im)};
}

Parts sine(const Parts& z) { return {op::Sin(z.re) * op::Cosh(z.im), op::Cos(z.re) * op::Sinh(z.im)}; }

Parts cosine(const Parts& z) { return {op::Cos(z.re) * op::Cosh(z.im), -op::Sin(z.re) * op::Sinh(z.im)}; }

Parts hyperbolic_sine(const Parts& z) {
  const Parts swapped = sine({z.im, z.re});
  return {swapped.im, swapped.re};
}

Parts hyperbolic_cosine(const Parts& z) { return cosine({-z.im, z.re}); }

}  // namespace pt2onnx::legalize
