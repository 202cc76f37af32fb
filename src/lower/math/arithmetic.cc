// Sums, differences, products and quotients.

#include <cmath>

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"

namespace pt2onnx::lower::math {
namespace {

/// The number, if the operand is a known real one or a constant of rank 0.
std::optional<double> known_number(const Operand& operand) {
  if (operand.kind() != Operand::Kind::kScalar) {
    return operand.value().rank() == 0 ? operand.value().known_number() : std::nullopt;
  }
  const Scalar number = operand.scalar();
  if (!number.is_known() || number.kind() == Scalar::Kind::kComplex) return std::nullopt;
  return number.to_double();
}

/// PyTorch never rounds a number to float16, which matters for one that is not in that type's normal range.
DType working_dtype(DType result, const Operands& operands) {
  if (result != DType::kFloat16) return result;
  const FloatFormat format = float_format(result);
  for (const Operand& operand : operands) {
    const std::optional<double> number = known_number(operand);
    if (!number) {
      if (operand.kind() == Operand::Kind::kScalar) return DType::kFloat32;
    } else if (std::isnormal(*number) &&
               (std::abs(*number) > format.max || std::ilogb(*number) < format.min_exponent - 1)) {
      return DType::kFloat32;
    }
  }
  return result;
}

Value times(Value a, Value b) { return a.dtype() == DType::kBool ? a & b : a * b; }

Value scaled(Value x, const Scalar& factor) { return factor.is(1) ? x : times(x, factor.as(x.dtype())); }

Value add(const Operand& a, const Operand& b, const Scalar& alpha) {
  const DType result = result_type({a, b});
  const DType dtype = working_dtype(result, {a, b, alpha});
  const Value addend = scaled(convert(b, dtype), alpha);
  return dtype == DType::kBool ? convert(a, dtype) | addend : cast(convert(a, dtype) + addend, result);
}

Value subtract(const Operand& a, const Operand& b, const Scalar& alpha) {
  const DType result = result_type({a, b});
  require(result != DType::kBool, "bool tensors cannot be subtracted");
  const DType dtype = working_dtype(result, {a, b, alpha});
  return cast(convert(a, dtype) - scaled(convert(b, dtype), alpha), result);
}

Value multiply(const Operand& a, const Operand& b) {
  const DType result = result_type({a, b});
  const DType dtype = working_dtype(result, {a, b});
  return cast(times(convert(a, dtype), convert(b, dtype)), result);
}

Value true_divide(const Operand& a, const Operand& b) {
  const DType result = inexact_dtype(result_type({a, b}));
  const DType dtype = working_dtype(result, {a, b});
  return cast(convert(a, dtype) / convert(b, dtype), result);
}

Value divide(const Operand& a, const Operand& b, std::optional<std::string_view> rounding) {
  if (!rounding) return true_divide(a, b);
  require(rounding == "floor" || rounding == "trunc", "the rounding mode `{}` does not exist", *rounding);
  const DType dtype = result_type({a, b});
  if (is_complex(dtype)) refuse("complex quotients cannot be rounded");
  const Value dividend = convert(a, dtype);
  const Value divisor = convert(b, dtype);
  if (rounding == "floor") return floor_divide(dividend, divisor);
  return is_floating(dtype) ? truncate(dividend / divisor) : dividend / divisor;
}

Value square(Value x) {
  if (x.dtype() == DType::kBool) return cast(x, DType::kInt64);
  return x * x;
}

Value reciprocal(Value x) { return is_complex(x.dtype()) ? 1 / x : op::Reciprocal(x); }

Value addcmul(Value x, Value a, Value b, const Scalar& factor) {
  return cast(widen(x) + scaled(widen(a), factor) * widen(b), x.dtype());
}

Value addcdiv(Value x, Value a, Value b, const Scalar& factor) {
  return cast(widen(x) + scaled(widen(a), factor) / widen(b), x.dtype());
}

/// Measures from the nearer end, so that both ends are met exactly.
Value lerp(Value start, Value end, const Operand& weight) {
  const Value w = convert(weight, computation_dtype(start.dtype()));
  const Value span = widen(end) - widen(start);
  const auto from_start = [&] { return widen(start) + w * span; };
  const auto from_end = [&] { return widen(end) - span * (1 - w); };
  if (const std::optional<double> known = w.known_number()) {
    return cast(std::abs(*known) < 0.5 ? from_start() : from_end(), start.dtype());
  }
  return cast(where(abs(w) < 0.5, from_start(), from_end()), start.dtype());
}

}  // namespace

void register_arithmetic(Registry& r) {
  r.add("add.Tensor add.Scalar", add).complex().traced_numbers();
  r.add("sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar", subtract).complex().traced_numbers();
  r.add("rsub.Tensor rsub.Scalar",
        [](const Operand& a, const Operand& b, const Scalar& alpha) { return subtract(b, a, alpha); })
      .complex()
      .traced_numbers();
  r.add("mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar prims::mul", multiply).complex().traced_numbers();
  r.add("div.Tensor div.Scalar divide.Tensor divide.Scalar true_divide.Tensor true_divide.Scalar", true_divide)
      .complex()
      .traced_numbers();
  r.add("div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode", divide).complex().traced_numbers();
  r.add("prims::add", [](const Operand& a, const Operand& b) { return add(a, b, 1); }).complex();
  r.add("prims::sub", [](const Operand& a, const Operand& b) { return subtract(a, b, 1); }).complex();
  r.add("prims::div", op::Div).promote(Promote::kCommon).complex();
  r.add("_add_relu.Tensor _add_relu.Scalar",
        [](const Operand& a, const Operand& b, const Scalar& alpha) { return op::Relu(add(a, b, alpha)); });

  r.add("neg negative prims::neg", [](Value x) { return -x; }).complex();
  r.add("positive", [](Value x) { return x; }).complex().view(Viewing::kItself);
  r.add("square", square).complex();
  r.add("reciprocal prims::reciprocal", reciprocal).promote(Promote::kFloat).complex();
  r.add("addcmul", addcmul).promote(Promote::kCommon).complex();
  r.add("addcdiv", addcdiv).promote(Promote::kFloat).complex();
  r.add("lerp.Scalar lerp.Tensor", lerp).promote(Promote::kCommon).complex();
}

}  // namespace pt2onnx::lower::math
