// Orthogonal polynomials, by their three-term recurrences. A negative degree gives 0.

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

/// The polynomial of degree k + 1, from those of degrees k and k - 1.
using Recurrence = Value (*)(Value x, Value k, Value current, Value previous);

/// `before_first` continues the family to degree -1, which selects among those that share a recurrence.
Value evaluate(Value x, Value degree, Value before_first, Recurrence next) {
  const Shape shape = broadcast(x.shape(), degree.shape());
  const Value whole = cast(degree, DType::kInt64);
  const Dim steps = to_dim(reduce_max(pad_axis(flatten(whole), 0, 0, 1), {0}), {.min = 0});
  const Values initial = {ones(shape, x.dtype()), expand(before_first, shape)};
  const Values last = repeat(steps, initial, [&](Dim k, const Values& state) {
    return Values{where(whole > k, next(x, Scalar(k).as(x.dtype()), state[0], state[1]), state[0]), state[0]};
  });
  return where(whole < 0, 0, last[0]);
}

Value chebyshev_step(Value x, Value /*k*/, Value current, Value previous) { return x * 2 * current - previous; }
Value hermite_h_step(Value x, Value k, Value current, Value previous) { return (x * current - k * previous) * 2; }
Value hermite_he_step(Value x, Value k, Value current, Value previous) { return x * current - k * previous; }

Value laguerre_step(Value x, Value k, Value current, Value previous) {
  return ((k * 2 + 1 - x) * current - k * previous) / (k + 1);
}

Value legendre_step(Value x, Value k, Value current, Value previous) {
  return ((k * 2 + 1) * x * current - k * previous) / (k + 1);
}

template <Recurrence kStep, int kBeforeFirst = 0>
Value polynomial(Value x, Value degree) {
  return evaluate(x, degree, Scalar(kBeforeFirst).as(x.dtype()), kStep);
}

Value chebyshev_t(Value x, Value degree) { return evaluate(x, degree, x, chebyshev_step); }

template <Value (*kPolynomial)(Value, Value)>
void register_polynomial(Registry& r, const std::string& family) {
  const std::string name = "special_" + family;
  r.add(name + " " + name + ".x_scalar " + name + ".n_scalar", kPolynomial).promote(Promote::kFloat);
}

template <Value (*kPolynomial)(Value, Value)>
Value on_unit_interval(Value x, Value degree) {
  return kPolynomial(x * 2 - 1, degree);
}

template <Value (*kPolynomial)(Value, Value)>
void register_chebyshev(Registry& r, const std::string& kind) {
  register_polynomial<kPolynomial>(r, "chebyshev_polynomial_" + kind);
  register_polynomial<on_unit_interval<kPolynomial>>(r, "shifted_chebyshev_polynomial_" + kind);
}

}  // namespace

void register_polynomials(Registry& r) {
  register_chebyshev<chebyshev_t>(r, "t");
  register_chebyshev<polynomial<chebyshev_step>>(r, "u");
  register_chebyshev<polynomial<chebyshev_step, 1>>(r, "v");
  register_chebyshev<polynomial<chebyshev_step, -1>>(r, "w");
  register_polynomial<polynomial<hermite_h_step>>(r, "hermite_polynomial_h");
  register_polynomial<polynomial<hermite_he_step>>(r, "hermite_polynomial_he");
  register_polynomial<polynomial<laguerre_step>>(r, "laguerre_polynomial_l");
  register_polynomial<polynomial<legendre_step>>(r, "legendre_polynomial_p");
}

}  // namespace pt2onnx::lower::math
