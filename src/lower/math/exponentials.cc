// Exponentials and logarithms.

#include <cmath>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

Value exp2(Value x) { return op::Pow(Scalar(2).as(x.dtype()), x); }

/// Exact at the powers of the base, since models take the floor or the ceiling of the result.
template <int kBase>
Value logarithm(Value x) {
  const Value estimate = op::Log(x) / std::log(kBase);
  const Value whole = nearest_integer(estimate);
  return where(equal(op::Pow(Scalar(kBase).as(x.dtype()), whole), x), whole, estimate);
}

/// `-|a - b|`, but 0 for equal infinities.
Value negative_gap(Value a, Value b) { return where(equal(a, b), 0, -op::Abs(a - b)); }

Value log_add_exp2(Value a, Value b) { return maximum(a, b) + log1p(exp2(negative_gap(a, b))) * std::numbers::log2e; }

Value times_logarithm(Value x, Value y, Value logarithm) { return where(equal(x, 0) & ~is_nan(y), 0, x * logarithm); }

Value xlog1py(Value x, Value y) { return times_logarithm(x, y, log1p(y)); }

Value entropy(Value x) { return where(x < 0, -kInfinity, -xlogy(x, x)); }

Value logit(Value x, std::optional<double> eps) {
  Value p = widen(x);
  if (eps >= 0) p = where(p < *eps, *eps, minimum(p, 1 - *eps));
  return cast(op::Log(p / (1 - p)), x.dtype());
}

}  // namespace

Value log1p(Value x) {
  const Value sum = x + 1;
  // To first order, what rounding the sum added to its logarithm. It is NaN where that is infinite.
  const Value excess = (sum - 1 - x) / sum;
  return op::Log(sum) - where(is_nan(excess), 0, excess);
}

// Unlike `exp(x) - 1`, this cancels nothing.
Value expm1(Value x) { return op::Tanh(x * 0.5) * (op::Exp(x) + 1); }

Value log_add_exp(Value a, Value b) { return maximum(a, b) + op::Softplus(negative_gap(a, b)); }

Value xlogy(Value x, Value y) { return times_logarithm(x, y, op::Log(y)); }

void register_exponentials(Registry& r) {
  constexpr Promote kFloat = Promote::kFloat;
  r.add("exp prims::exp", op::Exp).promote(kFloat).complex();
  r.add("exp2 special_exp2 prims::exp2", exp2).promote(kFloat);
  r.add("expm1 special_expm1 prims::expm1", widened<expm1>).promote(kFloat);
  r.add("log prims::log", op::Log).promote(kFloat).complex();
  r.add("log2 prims::log2", widened<logarithm<2>>).promote(kFloat);
  r.add("log10 prims::log10", widened<logarithm<10>>).promote(kFloat);
  r.add("log1p special_log1p prims::log1p", widened<log1p>).promote(kFloat);
  r.add("logaddexp", widened<log_add_exp>).promote(kFloat);
  r.add("logaddexp2", widened<log_add_exp2>).promote(kFloat);
  r.add("logit special_logit", logit).promote(kFloat);
  r.add("special_entr", widened<entropy>).promote(kFloat);
  r.add(
       "xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other special_xlogy special_xlogy.self_scalar "
       "special_xlogy.other_scalar",
       widened<xlogy>)
      .promote(kFloat);
  r.add("special_xlog1py special_xlog1py.self_scalar special_xlog1py.other_scalar", widened<xlog1py>).promote(kFloat);
}

}  // namespace pt2onnx::lower::math
