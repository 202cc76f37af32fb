#include <numbers>

#include "lower/lowering.h"
#include "lower/spectral/spectral.h"
#include "support/function_ref.h"

namespace pt2onnx::lower {
namespace {

using OptionalDType = std::optional<DType>;

/// Samples `shape`, a function on [0, 1]. A periodic window leaves out the end, and one of length 1 is 1.
Value window(Dim length, bool periodic, OptionalDType dtype, FunctionRef<Value(Value)> shape) {
  const DType result = dtype.value_or(DType::kFloat32);
  const DType exact = length.is_static() ? DType::kFloat64 : computation_dtype(result);
  const Value position = cast(arange(length), exact) / max(periodic ? length : length - 1, 1);
  return cast(where(equal(to_value(length), 1), 1, shape(position)), result);
}

Value wave(Value position, int cycles) { return op::Cos(position * (2 * std::numbers::pi * cycles)); }

Value raised_cosine(Dim length, bool periodic, double alpha, double beta, OptionalDType dtype) {
  return window(length, periodic, dtype, [&](Value t) { return alpha - beta * wave(t, 1); });
}

Value hann(Dim length, bool periodic, OptionalDType dtype) { return raised_cosine(length, periodic, 0.5, 0.5, dtype); }

Value hamming_with_alpha(Dim length, bool periodic, double alpha, OptionalDType dtype) {
  return raised_cosine(length, periodic, alpha, 0.46, dtype);
}

Value hamming(Dim length, bool periodic, OptionalDType dtype) {
  return hamming_with_alpha(length, periodic, 0.54, dtype);
}

Value blackman(Dim length, bool periodic, OptionalDType dtype) {
  return window(length, periodic, dtype, [](Value t) { return 0.42 - 0.5 * wave(t, 1) + 0.08 * wave(t, 2); });
}

Value bartlett(Dim length, bool periodic, OptionalDType dtype) {
  return window(length, periodic, dtype, [](Value t) { return 1 - op::Abs(2 * t - 1); });
}

Value kaiser_with_beta(Dim length, bool periodic, double beta, OptionalDType dtype) {
  return window(length, periodic, dtype, [&](Value t) {
    const auto bessel = [](Value x) { return call("i0", {x}).value(); };
    return bessel(2 * beta * op::Sqrt(t * (1 - t))) / bessel(Scalar(beta).as(t.dtype()));
  });
}

Value kaiser(Dim length, bool periodic, OptionalDType dtype) { return kaiser_with_beta(length, periodic, 12, dtype); }

template <Value (*kWindow)(Dim, bool, OptionalDType)>
Value periodic_form(Dim length, OptionalDType dtype) {
  return kWindow(length, true, dtype);
}

}  // namespace

void register_windows(Registry& r) {
  r.add("hann_window", periodic_form<hann>);
  r.add("hann_window.periodic", hann);
  r.add("hamming_window", periodic_form<hamming>);
  r.add("hamming_window.periodic", hamming);
  r.add("hamming_window.periodic_alpha", hamming_with_alpha);
  r.add("hamming_window.periodic_alpha_beta", raised_cosine);
  r.add("blackman_window", periodic_form<blackman>);
  r.add("blackman_window.periodic", blackman);
  r.add("bartlett_window", periodic_form<bartlett>);
  r.add("bartlett_window.periodic", bartlett);
  r.add("kaiser_window", periodic_form<kaiser>);
  r.add("kaiser_window.periodic", kaiser);
  r.add("kaiser_window.beta", kaiser_with_beta);
}

}  // namespace pt2onnx::lower
