// Powers and roots.

#include <cmath>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

Value rsqrt(Value x) { return op::Reciprocal(op::Sqrt(x)); }

Value power_by_squaring(Value x, uint64_t exponent) {
  if (exponent == 0) return full_like(x, 1);
  if (exponent == 1) return x;
  const Value even_part = power_by_squaring(x * x, exponent / 2);
  return exponent % 2 == 0 ? even_part : even_part * x;
}

Value tensor_power(Value base, Value exponent) {
  return base.dtype() == DType::kBool ? base | ~exponent : op::Pow(base, exponent);
}

Value scalar_power(Value base, const Scalar& exponent) {
  return power(cast(base, result_type({base, exponent})), exponent);
}

Value float_power(const Operand& base, const Operand& exponent) {
  const Value x = convert(base, DType::kFloat64);
  return exponent.kind() == Operand::Kind::kScalar ? power(x, exponent.scalar())
                                                   : op::Pow(x, convert(exponent, DType::kFloat64));
}

Value cube_root(Value x) { return copy_sign(power(op::Abs(x), 1.0 / 3), x); }

}  // namespace

Value power(Value x, const Scalar& exponent) {
  if (exponent.is(1)) return x;
  const bool is_natural = exponent.is_known() && exponent.kind() != Scalar::Kind::kComplex &&
                          exponent.to_double() >= 0 && exponent.to_double() < 0x1p53 &&
                          exponent.is(std::floor(exponent.to_double()));
  if (!is_floating(x.dtype()) && is_natural) return power_by_squaring(x, static_cast<uint64_t>(exponent.to_double()));
  if (!is_floating(x.dtype())) return tensor_power(x, exponent.as(x.dtype()));
  if (exponent.is(0.5)) return op::Sqrt(x);
  if (exponent.is(-0.5)) return rsqrt(x);
  if (exponent.is(-1)) return op::Reciprocal(x);
  return op::Pow(x, exponent.as(x.dtype()));
}

Value hypot(Value a, Value b) {
  const Value longer = maximum(op::Abs(a), op::Abs(b));
  const Value ratio = minimum(op::Abs(a), op::Abs(b)) / where(equal(longer, 0), 1, longer);
  return where(is_inf(a) | is_inf(b), kInfinity, longer * op::Sqrt(1 + ratio * ratio));
}

void register_powers(Registry& r) {
  r.add("pow.Tensor_Scalar", scalar_power).complex();
  r.add("pow.Tensor_Tensor pow.Scalar prims::pow", tensor_power).promote(Promote::kCommon).complex();
  r.add("float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar", float_power);
  r.add("sqrt prims::sqrt", op::Sqrt).promote(Promote::kFloat).complex();
  r.add("rsqrt prims::rsqrt", rsqrt).promote(Promote::kFloat);
  r.add("prims::cbrt", widened<cube_root>).promote(Promote::kFloat);
  r.add("hypot prims::hypot", widened<hypot>).promote(Promote::kFloat);
}

}  // namespace pt2onnx::lower::math
