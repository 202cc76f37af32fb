#include "lower/spectral/complex.h"

#include <numbers>

#include "lower/lowering.h"
#include "lower/spectral/spectral.h"

namespace pt2onnx::lower {
namespace {

Value angle(Value x) {
  if (is_complex(x.dtype())) return call("atan2", {imaginary_part(x), real_part(x)}).value();
  return where(op::IsNaN(x), x, cast(x < 0, x.dtype()) * std::numbers::pi);
}

Value polar(Value magnitude, Value phase) {
  return make_complex(magnitude * op::Cos(phase), magnitude * op::Sin(phase));
}

Value imag(Value x) {
  require(is_complex(x.dtype()), "a tensor of {} has no imaginary part", x.dtype());
  return imaginary_part(x);
}

}  // namespace

Value make_complex(Value real, Value imaginary) {
  const Shape shape = broadcast(real.shape(), imaginary.shape());
  return view_as_complex(stack({expand(real, shape), expand(imaginary, shape)}, -1));
}

Value real_part(Value x) { return is_complex(x.dtype()) ? select(view_as_real(x), -1, 0) : x; }

Value imaginary_part(Value x) { return is_complex(x.dtype()) ? select(view_as_real(x), -1, 1) : full_like(x, 0); }

Value conjugate(Value x) {
  if (!is_complex(x.dtype())) return x;
  return view_as_complex(view_as_real(x) * constant(component_dtype(x.dtype()), {2}, {1, -1}));
}

Value complex_abs(Value x) {
  if (!is_complex(x.dtype())) return op::Abs(x);
  // Scaled by the larger part, the squares neither overflow nor vanish. An infinite part wins over a NaN.
  const Value pairs = cast(view_as_real(x), computation_dtype(component_dtype(x.dtype())));
  const double least = pairs.dtype() == DType::kFloat64 ? 0x1p-1000 : 0x1p-100;
  const Value scale = op::Clip(reduce_max(op::Abs(pairs), {-1}, true), Scalar(least).as(pairs.dtype()),
                               Scalar(1 / least).as(pairs.dtype()));
  const Value length = op::ReduceL2(pairs / scale, ints({-1}), {.keepdims = 0}) * squeeze(scale, {-1});
  return cast(where(reduce_max(op::IsInf(pairs), {-1}), highest(pairs.dtype()), length), component_dtype(x.dtype()));
}

Value squared_abs(Value x) {
  if (!is_complex(x.dtype())) return x * x;
  const Value real = real_part(x);
  const Value imaginary = imaginary_part(x);
  return real * real + imaginary * imaginary;
}

void register_complex(Registry& r) {
  r.add("complex", make_complex);
  r.add("polar", polar);
  r.add("real", real_part).complex().view(Viewing::kComplexPart);
  r.add("imag", imag).complex().view(Viewing::kComplexPart);
  r.add("angle", angle).promote(Promote::kFloat).complex();
  r.add("conj _conj conj_physical", conjugate).complex().view(Viewing::kConjugate);
  r.add("_conj_physical", conjugate).complex();
  r.add("resolve_conj resolve_neg", [](Value x) { return x; }).complex().view(Viewing::kItself);
  r.add("_neg_view", [](Value x) { return -x; }).complex();
  r.add("view_as_real", view_as_real).complex().view(Viewing::kViewAsReal);
  r.add("view_as_complex", view_as_complex).view(Viewing::kViewAsComplex);
}

}  // namespace pt2onnx::lower
