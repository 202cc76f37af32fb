#include <cmath>

#include "lower/lowering.h"
#include "lower/shape/padding.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/slices.h"
#include "lower/spectral/complex.h"
#include "lower/spectral/fourier.h"
#include "lower/spectral/spectral.h"

namespace pt2onnx::lower {
namespace {

using OptionalInt = std::optional<int64_t>;
using OptionalBool = std::optional<bool>;

/// The window, or one of ones, in the middle of a frame.
Value centred_window(std::optional<Value> window, OptionalInt length, int64_t frame, DType dtype) {
  const int64_t used = length.value_or(frame);
  require(used > 0 && used <= frame, "a window of {} does not fit a frame of {}", used, frame);
  const Value weights = window ? *window : ones({used}, component_dtype(dtype));
  require(weights.rank() == 1 && !known_ne(weights.size(0), used), "the window must have length {}", used);
  const int64_t before = (frame - used) / 2;
  return assume_shape(pad_axis(weights, 0, before, frame - used - before), {frame});
}

Value stft(Value x, int64_t frame, OptionalInt hop_length, OptionalInt window_length, std::optional<Value> window,
           bool normalized, OptionalBool onesided, OptionalBool return_complex, OptionalBool align_to_window) {
  require(x.rank() == 1 || x.rank() == 2, "stft takes a signal or a batch of them, not shape {}", x.shape());
  const int64_t hop = hop_length.value_or(frame / 4);
  require(hop > 0, "the hop length must be positive");
  const Value weights = centred_window(window, window_length, frame, x.dtype());
  const DType dtype = promote_types(x.dtype(), weights.dtype());
  const bool is_onesided = onesided.value_or(!is_complex(dtype));
  const int64_t margin = align_to_window.value_or(false) ? (frame - window_length.value_or(frame)) / 2 : 0;
  const Value signal = pad_axis(with_rank(cast(x, dtype), 2), 1, margin, margin);

  Value spectra;
  if (is_complex(dtype)) {
    require(!is_onesided, "the spectrum of a complex signal is not one-sided");
    spectra = fourier(sliding_windows(signal, 1, frame, hop) * cast(weights, dtype), {2}, {frame}, {});
    spectra = view_as_real(spectra);
  } else {
    spectra = op::STFT(unsqueeze(signal, {2}), to_value(hop), cast(weights, dtype), to_value(frame),
                       {.onesided = is_onesided ? 1 : 0});
  }
  if (normalized) spectra = spectra / std::sqrt(static_cast<double>(frame));
  spectra = with_rank(swap_axes(spectra, 1, 2), x.rank() + 2);
  return return_complex.value_or(is_complex(dtype)) ? view_as_complex(spectra) : spectra;
}

Value centred_stft(Value x, int64_t frame, OptionalInt hop_length, OptionalInt window_length,
                   std::optional<Value> window, bool center, std::string_view pad_mode, bool normalized,
                   OptionalBool onesided, OptionalBool return_complex, OptionalBool align_to_window) {
  if (center) x = with_rank(pad(with_rank(x, 3), {frame / 2, frame / 2}, pad_mode), x.rank());
  return stft(x, frame, hop_length, window_length, window, normalized, onesided, return_complex, align_to_window);
}

/// Adds up frames, of shape [batch, count, frame], that start `hop` apart.
Value overlap_add(Value frames, int64_t hop) {
  const Dim batch = frames.size(0);
  const Dim count = frames.size(1);
  const int64_t frame = frames.size(2).value();
  const int64_t pieces = (frame + hop - 1) / hop;
  const Value cut = reshape(pad_axis(frames, 2, 0, pieces * hop - frame), {batch, count, pieces, hop});
  // Read as rows that are one shorter, padded rows each start one further on: piece k is delayed by k hops.
  const Dim hops = count + pieces - 1;
  const Value rows = merge_axes(pad_axis(swap_axes(cut, 1, 2), 2, 0, pieces), 1, 4);
  const Value delayed = reshape(slice(rows, 1, 0, -pieces * hop), {batch, pieces, hops * hop});
  return narrow(reduce_sum(delayed, {1}), 1, 0, (count - 1) * hop + frame);
}

Value istft(Value x, int64_t frame, OptionalInt hop_length, OptionalInt window_length, std::optional<Value> window,
            bool center, bool normalized, OptionalBool onesided, std::optional<Dim> length, bool return_complex) {
  if (!is_complex(x.dtype())) x = view_as_complex(x);  // Before PyTorch 2.0 it took pairs.
  require(x.rank() == 2 || x.rank() == 3, "istft takes a spectrogram or a batch of them, not shape {}", x.shape());
  const int64_t hop = hop_length.value_or(frame / 4);
  require(hop > 0, "the hop length must be positive");
  require(!return_complex || !onesided.value_or(false), "the spectrum of a complex signal is not one-sided");
  const FourierTransform inverse{return_complex ? FourierKind::kFull : FourierKind::kToReal, true,
                                 normalized ? FourierScale::kRootOfLength : FourierScale::kLength};
  const Value frames = fourier(swap_axes(with_rank(x, 3), 1, 2), {2}, {frame}, inverse);
  const Value weights = centred_window(window, window_length, frame, x.dtype());
  const Value taper = cast(weights, promote_types(weights.dtype(), frames.dtype()));
  const Value envelope = overlap_add(expand(taper * taper, with_size(frames.shape(), 0, 1)), hop);
  const Value sum = overlap_add(cast(frames, taper.dtype()) * taper, hop);

  const int64_t start = center ? frame / 2 : 0;
  const Dim end = length ? *length + start : sum.size(1) - start;
  Value signal = slice(sum, 1, start, end) / slice(envelope, 1, start, end);
  if (length) signal = assume_shape(pad_axis(signal, 1, 0, *length - signal.size(1)), {signal.size(0), *length});
  return with_rank(signal, x.rank() - 1);
}

}  // namespace

void register_short_time_fourier(Registry& r) {
  r.add("stft", stft).complex().layout(ResultLayout::kOwn);
  r.add("stft.center", centred_stft).complex().layout(ResultLayout::kOwn);
  r.add("istft", istft).complex().layout(ResultLayout::kOwn);
}

}  // namespace pt2onnx::lower
