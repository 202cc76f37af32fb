#include "lower/spectral/fourier.h"

#include "lower/lowering.h"
#include "lower/spectral/complex.h"
#include "lower/spectral/spectral.h"

namespace pt2onnx::lower {
namespace {

using Norm = std::optional<std::string_view>;
using Kind = FourierKind;

Dim half_length(Dim length) { return floor_div(length, 2) + 1; }

Value fit(Value x, int64_t axis, Dim length) {
  const Value cut = slice(x, axis, 0, length);
  return assume_shape(pad_axis(cut, axis, 0, length - cut.size(axis)), with_size(x.shape(), axis, length));
}

/// ONNX's transform, whose inverse divides by the length.
Value dft(Value x, int64_t axis, bool is_inverse, bool is_onesided) {
  const Value pairs = is_complex(x.dtype()) ? view_as_real(x) : unsqueeze(x, {-1});
  const Ints batch = axis == 0 ? Ints{0} : Ints{};  // Runtimes take the first axis for a batch.
  const Value spectrum = op::DFT(unsqueeze(pairs, batch), {}, to_value(axis + std::ssize(batch)),
                                 {.inverse = is_inverse ? 1 : 0, .onesided = is_onesided ? 1 : 0});
  return view_as_complex(squeeze(spectrum, batch));
}

/// The whole spectrum of a real signal, from its first half.
Value mirrored(Value half, int64_t axis, Dim length) {
  const Value rest = conjugate(flip(slice(half, axis, 1, ceil_div(length, 2)), {axis}));
  return assume_shape(concat({half, rest}, axis), with_size(half.shape(), axis, length));
}

/// Multiplies by `count` to the power of `halves / 2`.
Value rescale(Value x, Dim count, int halves) {
  if (halves == 0) return x;
  const DType dtype = component_dtype(x.dtype());
  Value factor = Scalar(count).as(computation_dtype(dtype));
  if (halves % 2 != 0) factor = op::Sqrt(factor);
  factor = cast(halves < 0 ? 1 / factor : factor, dtype);
  return is_complex(x.dtype()) ? view_as_complex(view_as_real(x) * factor) : x * factor;
}

FourierScale scale_named(Norm norm, bool is_inverse) {
  const std::string_view name = norm.value_or("backward");
  require(name == "backward" || name == "forward" || name == "ortho", "`{}` is no normalization", name);
  if (name == "ortho") return FourierScale::kRootOfLength;
  return (name == "backward") == is_inverse ? FourierScale::kLength : FourierScale::kNone;
}

template <Kind kKind, bool kInverse>
Value over_axes(Value x, const std::optional<Shape>& sizes, const std::optional<Ints>& dims, Norm norm) {
  const Ints axes = dims ? *dims : iota(sizes ? x.rank() - std::ssize(*sizes) : 0, x.rank());
  require(!sizes || sizes->size() == axes.size(), "a transform needs one length for each axis");
  Shape lengths;
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool is_halved = kKind == Kind::kToReal && i + 1 == axes.size();
    const Dim own = is_halved ? 2 * (x.size(axes[i]) - 1) : x.size(axes[i]);
    lengths.push_back(sizes && (*sizes)[i] != -1 ? (*sizes)[i] : own);
  }
  return fourier(x, axes, lengths, {kKind, kInverse, scale_named(norm, kInverse)});
}

template <Kind kKind, bool kInverse>
Value over_axis(Value x, std::optional<Dim> length, int64_t dim, Norm norm) {
  return over_axes<kKind, kInverse>(x, Shape{length.value_or(-1)}, Ints{dim}, norm);
}

template <Kind kKind, bool kInverse>
void add_transform(Registry& r, std::string_view one_axis, std::string_view several_axes) {
  r.add(one_axis, over_axis<kKind, kInverse>).promote(Promote::kFloat).complex().layout(ResultLayout::kOwn);
  r.add(several_axes, over_axes<kKind, kInverse>).promote(Promote::kFloat).complex().layout(ResultLayout::kOwn);
}

Shape sizes_of(Value x, const Ints& axes) {
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(x.size(axis));
  return sizes;
}

FourierScale scale_numbered(int64_t number) {
  require(number >= 0 && number <= 2, "{} is no normalization", number);
  return static_cast<FourierScale>(number);
}

Value complex_to_complex(Value x, const Ints& axes, int64_t scale, bool forward) {
  return fourier(x, axes, sizes_of(x, axes), {Kind::kFull, !forward, scale_numbered(scale)});
}

Value real_to_complex(Value x, const Ints& axes, int64_t scale, bool onesided) {
  return fourier(x, axes, sizes_of(x, axes), {onesided ? Kind::kFromReal : Kind::kFull, false, scale_numbered(scale)});
}

Value complex_to_real(Value x, const Ints& axes, int64_t scale, Dim last_length) {
  return fourier(x, axes, with_size(sizes_of(x, axes), -1, last_length), {Kind::kToReal, true, scale_numbered(scale)});
}

template <bool kInverse>
Value shift(Value x, const std::optional<Ints>& dims) {
  for (const int64_t axis : dims.value_or(all_axes(x))) {
    if (x.rank() == 0) break;
    const Dim cut = kInverse ? floor_div(x.size(axis), 2) : ceil_div(x.size(axis), 2);
    x = assume_shape(concat({slice(x, axis, cut, INT64_MAX), slice(x, axis, 0, cut)}, axis), x.shape());
  }
  return x;
}

template <bool kOnesided>
Value frequencies(Dim count, double spacing, std::optional<DType> dtype) {
  Value steps = arange(kOnesided ? half_length(count) : count);
  if (!kOnesided) steps = where(steps < ceil_div(count, 2), steps, steps - count);
  const Value duration = Scalar(count).as(DType::kFloat64) * spacing;
  return cast(cast(steps, DType::kFloat64) / duration, dtype.value_or(DType::kFloat32));
}

}  // namespace

Value fourier(Value x, const Ints& axes, const Shape& lengths, FourierTransform transform) {
  const Ints order = wrap_axes(axes, x.rank());
  const Kind kind = transform.kind;
  require(kind != Kind::kFromReal || !is_complex(x.dtype()), "this transform needs a real input");
  if (kind == Kind::kToReal || order.empty()) x = cast(x, complex_dtype(x.dtype()));
  if (order.empty()) return x;
  require(x.rank() > 0, "a scalar has no Fourier transform");
  for (size_t i = 0; i < order.size(); ++i) {
    require(!known_le(lengths[i], 0), "a transform cannot have length {}", lengths[i]);
    x = fit(x, order[i], kind == Kind::kToReal && i + 1 == order.size() ? half_length(lengths[i]) : lengths[i]);
  }

  // For a real signal the inverse is the conjugate of the forward transform, and only that can be one-sided.
  const bool is_inverse = transform.is_inverse && is_complex(x.dtype());
  if (kind != Kind::kToReal) x = dft(x, order.back(), is_inverse, kind == Kind::kFromReal);
  for (size_t i = 0; i + 1 < order.size(); ++i) x = dft(x, order[i], is_inverse, false);
  if (kind == Kind::kToReal) {
    x = real_part(dft(mirrored(x, order.back(), lengths.back()), order.back(), is_inverse, false));
  }
  if (is_inverse != transform.is_inverse) x = conjugate(x);
  return rescale(x, product(lengths), (is_inverse ? 2 : 0) - static_cast<int>(transform.scale));
}

void register_fourier(Registry& r) {
  add_transform<Kind::kFull, false>(r, "fft_fft", "fft_fft2 fft_fftn");
  add_transform<Kind::kFull, true>(r, "fft_ifft", "fft_ifft2 fft_ifftn");
  add_transform<Kind::kFromReal, false>(r, "fft_rfft", "fft_rfft2 fft_rfftn");
  add_transform<Kind::kFromReal, true>(r, "fft_ihfft", "fft_ihfft2 fft_ihfftn");
  add_transform<Kind::kToReal, false>(r, "fft_hfft", "fft_hfft2 fft_hfftn");
  add_transform<Kind::kToReal, true>(r, "fft_irfft", "fft_irfft2 fft_irfftn");
  r.add("_fft_c2c", complex_to_complex).complex().layout(ResultLayout::kOwn);
  r.add("_fft_r2c", real_to_complex).layout(ResultLayout::kOwn);
  r.add("_fft_c2r", complex_to_real).complex().layout(ResultLayout::kOwn);
  r.add("fft_fftshift", shift<false>).complex().layout(ResultLayout::kOwn);
  r.add("fft_ifftshift", shift<true>).complex().layout(ResultLayout::kOwn);
  r.add("fft_fftfreq", frequencies<false>).layout(ResultLayout::kOwn);
  r.add("fft_rfftfreq", frequencies<true>).layout(ResultLayout::kOwn);
}

}  // namespace pt2onnx::lower
