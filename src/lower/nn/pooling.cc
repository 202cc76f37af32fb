// Maximum and average pooling, over sliding, adaptive and fractional windows, and unpooling.

#include <algorithm>
#include <numeric>

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"
#include "lower/nn/windows.h"

namespace pt2onnx::lower {
namespace {

/// A window that slides along one axis.
struct Slide {
  Dim size;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t pad = 0;
  int64_t dilation = 1;
  int64_t end_pad = 0;

  int64_t reach() const { return extent(kernel, dilation).value(); }
  Dim count() const { return window_count(size + pad + end_pad, reach(), stride); }
  Value starts() const { return arange(count()) * stride - pad; }

  Windows windows() const {
    const Value skipped = (maximum(-starts(), 0) + (dilation - 1)) / dilation;
    const Value reached = minimum((size - 1 - starts()) / dilation + 1, kernel);
    return {starts() + skipped * dilation, reached - skipped, kernel, dilation};
  }
};
using Slides = std::vector<Slide>;

Ints each(const Slides& slides, int64_t Slide::*field) {
  Ints values;
  for (const Slide& slide : slides) values.push_back(slide.*field);
  return values;
}

Ints pads_of(const Slides& slides) { return onnx_pads(each(slides, &Slide::pad), each(slides, &Slide::end_pad)); }

// Runtimes and opsets disagree on ceil_mode. At any size it equals more padding at the end: enough to round the count
// up, but too little for a window to start there.
void round_count_up(Slide& slide) {
  slide.end_pad = std::min(slide.pad + slide.stride, slide.reach()) - 1;
  if (!slide.size.is_static()) return;
  const Dim needed = (slide.count() - 1) * slide.stride + slide.reach() - slide.size - slide.pad;
  slide.end_pad = std::max(slide.pad, needed.value());
}

Slides slides_over(Value x, const Ints& kernel, const Ints& stride, const Ints& padding, const Ints& dilation,
                   bool ceil_mode) {
  const int64_t rank = x.rank() - 2;
  Slides slides;
  for (const Dim size : spatial_shape(x)) {
    const auto own = [&](const Ints& values) { return per_axis(values, rank)[slides.size()]; };
    Slide slide{size, own(kernel), own(stride.empty() ? kernel : stride), own(padding), own(dilation), own(padding)};
    require(slide.kernel > 0 && slide.dilation > 0 && slide.pad >= 0 && slide.pad <= slide.reach() / 2,
            "pooling needs a positive kernel and dilation, and padding of at most half the kernel");
    if (ceil_mode) round_count_up(slide);
    require(!known_le(slide.count(), 0), "an input of shape {} is too small for the pooling window", x.shape());
    slides.push_back(slide);
  }
  return slides;
}

Values max_over(Value x, const Slides& slides) {
  const bool pads_fit = std::all_of(slides.begin(), slides.end(), [](const Slide& s) { return s.end_pad < s.kernel; });
  if (!pads_fit || (is_integer(x.dtype()) && byte_width(x.dtype()) > 1)) {
    std::vector<Windows> axes;
    for (const Slide& slide : slides) axes.push_back(slide.windows());
    return window_maxima(x, axes);
  }
  const Ints dilations = each(slides, &Slide::dilation);
  const op::MaxPoolResults pooled =
      op::MaxPool(x, {.dilations = dilations == Ints(slides.size(), 1) ? Ints() : dilations,
                      .kernel_shape = each(slides, &Slide::kernel),
                      .pads = pads_of(slides),
                      .strides = each(slides, &Slide::stride)});
  // ONNX counts positions through the whole batch, and PyTorch within each plane.
  return {pooled.y, op::Mod(pooled.indices, to_value(product(spatial_shape(x))))};
}

template <int kRank>
Values max_pool_with_indices(Value input, const Ints& kernel, const Ints& stride, const Ints& padding,
                             const Ints& dilation, bool ceil_mode) {
  const Batch batch(input, kRank);
  return batch.restore(
      max_over(batch.input(), slides_over(batch.input(), kernel, stride, padding, dilation, ceil_mode)));
}

template <int kRank>
Value max_pool(Value x, const Ints& kernel, const Ints& stride, const Ints& padding, const Ints& dilation,
               bool ceil_mode) {
  return max_pool_with_indices<kRank>(x, kernel, stride, padding, dilation, ceil_mode)[0];
}

Value average_pool(Value x, const Slides& slides, bool count_padding) {
  return op::AveragePool(x, {.count_include_pad = count_padding,
                             .kernel_shape = each(slides, &Slide::kernel),
                             .pads = pads_of(slides),
                             .strides = each(slides, &Slide::stride)});
}

Value average_floats(Value x, Slides slides, bool count_padding, std::optional<int64_t> divisor) {
  if (divisor) {
    const int64_t volume = product(to_shape(each(slides, &Slide::kernel))).value();
    return average_pool(x, slides, true) * (static_cast<double>(volume) / static_cast<double>(*divisor));
  }
  const Ints pads = each(slides, &Slide::pad);
  if (!count_padding || pads == Ints(pads.size(), 0)) return average_pool(x, slides, false);
  if (pads == each(slides, &Slide::end_pad)) return average_pool(x, slides, true);
  // The padding that was asked for counts, and that of ceil_mode does not.
  const Ints all_pads = onnx_pads({0, 0}, pads);
  for (Slide& slide : slides) {
    slide.end_pad -= slide.pad;
    slide.pad = 0;
  }
  return average_pool(op::Pad(x, ints(onnx_pads(all_pads, all_pads))), slides, false);
}

// The quotient of integers is truncated once, at the end.
Value average_integers(Value x, const Slides& slides, bool count_padding, std::optional<int64_t> divisor) {
  Value counts = to_value(1);
  int64_t axis = 2;
  for (const Slide& slide : slides) {
    const Windows windows = slide.windows();
    x = window_sums(x, axis++, windows);
    const Value padded_count = minimum(slide.size + slide.pad - slide.starts(), slide.kernel);
    counts = unsqueeze(counts, {-1}) * (count_padding ? padded_count : windows.count);
  }
  return divisor ? x / *divisor : x / cast(counts, x.dtype());
}

template <int kRank>
Value avg_pool(Value input, const Ints& kernel, const Ints& stride, const Ints& padding, bool ceil_mode,
               bool count_include_pad, std::optional<int64_t> divisor) {
  require(divisor != 0, "the divisor of average pooling must not be zero");
  const Batch batch(input, kRank);
  const Value x = batch.input();
  const Slides slides = slides_over(x, kernel, stride, padding, {1}, ceil_mode);
  return batch.restore(is_floating(x.dtype()) ? average_floats(x, slides, count_include_pad, divisor)
                                              : average_integers(x, slides, count_include_pad, divisor));
}

Value avg_pool1d(Value x, const Ints& kernel, const Ints& stride, const Ints& padding, bool ceil_mode,
                 bool count_include_pad) {
  return avg_pool<1>(x, kernel, stride, padding, ceil_mode, count_include_pad, {});
}

// Window i of `count` runs from floor(i * size / count) to ceil((i + 1) * size / count).
Windows adaptive_windows(Dim size, Dim count) {
  const Value scaled = arange(count) * size;
  const Value first = scaled / count;
  const Dim longest = size.is_static() && count.is_static()
                          ? ceil_div(size + count - std::gcd(size.value(), count.value()), count)
                          : ceil_div(size, count) + 1;
  return {first, (scaled + (size + count - 1)) / count - first, longest};
}

// The same windows as a slide, if they are equally long and evenly spaced.
std::optional<Slide> as_slide(Dim size, Dim count) {
  if (size == count) return Slide{.size = size};
  if (!size.is_static() || !count.is_static()) return std::nullopt;
  const int64_t stride = size.value() / count.value();
  const int64_t kernel = ceil_div(size, count).value();
  if (stride == 0 || size.value() % count.value() > 1) return std::nullopt;
  return Slide{.size = size, .kernel = kernel, .stride = stride};
}

std::optional<Slides> as_slides(Value x, const Shape& counts) {
  Slides slides;
  for (size_t i = 0; i < counts.size(); ++i) {
    const std::optional<Slide> slide = as_slide(x.shape()[i + 2], counts[i]);
    if (!slide) return std::nullopt;
    slides.push_back(*slide);
  }
  return slides;
}

Value adaptive_average(Value x, const Shape& counts) {
  if (spatial_shape(x) == counts) return x;
  if (x.known_empty() || product(counts) == 0) return zeros(with_spatial_shape(x, counts), x.dtype());
  if (product(counts) == 1) return op::GlobalAveragePool(x);
  if (const std::optional<Slides> slides = as_slides(x, counts)) return average_pool(x, *slides, false);
  Value y = cast(x, computation_dtype(x.dtype()));
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    const Dim count = counts[static_cast<size_t>(axis - 2)];
    if (count == 1) {
      y = reduce_mean(y, {axis}, true);
    } else if (count != x.size(axis)) {
      const Windows windows = adaptive_windows(x.size(axis), count);
      y = window_sums(y, axis, windows) / unsqueeze(cast(windows.count, y.dtype()), iota(1, x.rank() - axis));
    }
  }
  return cast(y, x.dtype());
}

Value adaptive_avg_pool(Value input, const Shape& counts) {
  const Batch batch(input, std::ssize(counts));
  return batch.restore(adaptive_average(batch.input(), counts));
}

Values adaptive_max(Value x, const Shape& counts) {
  const Shape shape = with_spatial_shape(x, counts);
  if (product(shape) == 0) return {zeros(shape, x.dtype()), zeros(shape, DType::kInt64)};
  if (const std::optional<Slides> slides = as_slides(x, counts)) return max_over(x, *slides);
  if (product(counts) == 1) {
    return {op::GlobalMaxPool(x), reshape(place_of_maximum(flatten_planes(x)), shape)};
  }
  std::vector<Windows> axes;
  for (size_t i = 0; i < counts.size(); ++i) axes.push_back(adaptive_windows(x.shape()[i + 2], counts[i]));
  return window_maxima(x, axes);
}

Values adaptive_max_pool(Value input, const Shape& counts) {
  const Batch batch(input, std::ssize(counts));
  return batch.restore(adaptive_max(batch.input(), counts));
}

// `sample` is a random number in [0, 1) for each plane. The last window always ends the axis.
Windows fractional_windows(Dim size, int64_t kernel, Dim count, Value sample) {
  const Dim last = size - kernel;
  const Value spacing = Scalar(last).as(sample.dtype()) / max(count - 1, 1);
  const Value index = arange(count);
  const Value first =
      cast((cast(index, sample.dtype()) + sample) * spacing, DType::kInt64) - cast(sample * spacing, DType::kInt64);
  return {where(index < count - 1, first, last), to_value(kernel), kernel};
}

Values fractional_max_pool(Value input, const Ints& kernel, const Shape& counts, Value samples) {
  const int64_t rank = std::ssize(counts);
  const Batch batch(input, rank);
  const Value x = batch.input();
  samples = slice(samples, 0, 0, x.size(0));
  std::vector<Windows> axes;
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t column = rank == 2 ? 1 - i : i;  // In two dimensions, the width's sample comes first.
    const Value sample = assume_shape(slice(samples, 2, column, column + 1), with_spatial_shape(x, {1}));
    axes.push_back(fractional_windows(x.size(i + 2), per_axis(kernel, rank)[axes.size()], counts[axes.size()], sample));
  }
  return batch.restore(window_maxima(x, axes));
}

Value max_unpool(Value input, Value indices, const Shape& output_size) {
  const Batch batch(input, std::ssize(output_size));
  const Value x = batch.input();
  const Value planes = op::ScatterElements(zeros(with_spatial_shape(x, {product(output_size)}), x.dtype()),
                                           flatten_planes(reshape_like(indices, x)), flatten_planes(x), {.axis = 2});
  return batch.restore(reshape(planes, with_spatial_shape(x, output_size)));
}

Value max_unpool3d(Value x, Value indices, const Shape& output_size, Ignored /*stride*/, Ignored /*padding*/) {
  return max_unpool(x, indices, output_size);
}

}  // namespace

void register_pooling(Registry& r) {
  constexpr std::string_view kNaN = "A NaN or -inf that comes out of a learned layer may be skipped.";
  r.add("max_pool1d", &max_pool<1>).limit(kNaN);
  r.add("max_pool2d", &max_pool<2>).limit(kNaN);
  r.add("max_pool3d", &max_pool<3>).limit(kNaN);
  r.add("max_pool1d_with_indices", &max_pool_with_indices<1>).limit(kNaN);
  r.add("max_pool2d_with_indices", &max_pool_with_indices<2>).limit(kNaN);
  r.add("max_pool3d_with_indices", &max_pool_with_indices<3>).limit(kNaN);
  r.add("avg_pool1d", avg_pool1d);
  r.add("avg_pool2d", &avg_pool<2>);
  r.add("avg_pool3d", &avg_pool<3>);
  r.add("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d",
        adaptive_avg_pool);
  r.add("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", adaptive_max_pool).limit(kNaN);
  r.add("fractional_max_pool2d fractional_max_pool3d", fractional_max_pool);
  r.add("max_unpool2d", max_unpool);
  r.add("max_unpool3d", max_unpool3d);
}

}  // namespace pt2onnx::lower
