// The modified Bessel functions of the first kind.

#include <cmath>

#include "graph/approximate.h"
#include "graph/series.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/special.h"

namespace pt2onnx::lower::math {
namespace {

Value i0e(Value x) { return approximate_on_half_line(op::Abs(x), series::kLevelledI0) / op::Sqrt(op::Abs(x) + 1); }

Value i1e(Value x) {
  const Value shifted = op::Abs(x) + 1;
  const Value ramp = where(is_inf(x), 0, x / shifted);
  return approximate_on_half_line(op::Abs(x), series::kLevelledI1) * ramp / op::Sqrt(shifted);
}

Value bessel_i1(Value x) { return i1e(x) * op::Exp(op::Abs(x)); }

}  // namespace

Value bessel_i0(Value x) { return i0e(x) * op::Exp(op::Abs(x)); }

void register_bessel_functions(Registry& r) {
  r.add("i0 special_i0 special_modified_bessel_i0 prims::bessel_i0", widened<bessel_i0>).promote(Promote::kFloat);
  r.add("special_i1 special_modified_bessel_i1 prims::bessel_i1", widened<bessel_i1>).promote(Promote::kFloat);
  r.add("special_i0e prims::bessel_i0e", widened<i0e>).promote(Promote::kFloat);
  r.add("special_i1e prims::bessel_i1e", widened<i1e>).promote(Promote::kFloat);
}

}  // namespace pt2onnx::lower::math
