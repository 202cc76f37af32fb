// `F.interpolate`: one Resize where that places its samples as PyTorch does, and gathers elsewhere.

#include "graph/interpolation.h"

#include <algorithm>
#include <cmath>

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

using ScaleFactor = std::optional<double>;
using Factors = std::vector<Scalar>;

struct Resampling {
  Filter filter = Filter::kNearest;
  bool align_corners = false;
  bool antialias = false;
};

/// An axis to resize. A factor, if there is one, places the samples in place of the ratio of the sizes.
struct Axis {
  Dim size;
  Dim count;
  ScaleFactor factor = {};
  Value computed_factor = {};  // In float64, where it is only known at run time.
};
using Axes = std::vector<Axis>;

// A multiple of its inverse is scaled without rounding, even in float32.
constexpr int64_t kDenominator = 256;

constexpr int64_t kSmallImage = 128;

bool is_whole(double x) { return x == std::floor(x); }
bool is_simple(double factor) { return is_whole(factor * kDenominator); }

Dim scaled_size(Dim size, Value factor) {
  return to_dim(cast(Scalar(size).as(DType::kFloat64) * factor, DType::kInt64), {.min = 0});
}

Dim scaled_size(Dim size, double factor) {
  require(factor > 0 && factor < 1e9, "cannot resize by a factor of {}", factor);
  if (size.is_static()) return static_cast<int64_t>(static_cast<double>(size.value()) * factor);
  if (is_simple(factor)) return floor_div(size * static_cast<int64_t>(factor * kDenominator), kDenominator);
  return scaled_size(size, Scalar(factor).as(DType::kFloat64));
}

// The ratio of the sizes, if it is a known and simple number.
ScaleFactor exact_ratio(const Axis& axis) {
  if (axis.size.is_static() && axis.count.is_static()) {
    const double ratio = static_cast<double>(axis.count.value()) / static_cast<double>(axis.size.value());
    return is_simple(ratio) ? ScaleFactor(ratio) : std::nullopt;
  }
  for (int64_t multiple = 1; multiple <= 32; ++multiple) {
    if (axis.count == axis.size * multiple) return static_cast<double>(multiple);
  }
  return std::nullopt;
}

// Where a fractional factor happens to leave a size as it is, or to double it, some of PyTorch's kernels use that
// whole factor instead. This gives the condition for it, or nothing if it cannot happen or would not matter.
Value snaps_to_whole(const Axis& axis, const Axes& axes, const Resampling& how) {
  if (!axis.factor || is_whole(*axis.factor)) return {};
  const auto whole = static_cast<int64_t>(*axis.factor);
  const bool is_nearest_image = how.filter == Filter::kNearest && axes.size() == 2;
  const bool may_snap =
      is_nearest_image ? whole == 1 || whole == 2 : whole == 1 && (how.filter == Filter::kLinear || how.antialias);
  if (!may_snap || *axis.factor - std::floor(*axis.factor) >= 0.5 || known_ne(axis.count, axis.size * whole)) return {};
  const Value snaps = equal(to_value(axis.count), axis.size * whole);
  return is_nearest_image ? snaps & (to_value(axes[0].count + axes[1].count) <= kSmallImage) : snaps;
}

// The same choices, for a factor that is not known.
Value computed_step(const Axis& axis, const Axes& axes, const Resampling& how, DType dtype) {
  const Value step = cast(1 / axis.computed_factor, dtype);
  const Value is_kept = equal(to_value(axis.count), axis.size);
  if (how.filter == Filter::kLinear || how.antialias) return where(is_kept, 1, step);
  if (how.filter != Filter::kNearest || axes.size() != 2) return step;
  const Value snapped = where(is_kept, 1, where(equal(to_value(axis.count), axis.size * 2), 0.5, step));
  return where(to_value(axes[0].count + axes[1].count) <= kSmallImage, snapped, step);
}

Value step_along(const Axis& axis, const Axes& axes, const Resampling& how, DType dtype) {
  if (how.align_corners) {
    return Scalar((axis.size - 1) * clamp(axis.count - 1, 0, 1)).as(dtype) / max(axis.count - 1, 1);
  }
  if (axis.computed_factor) return computed_step(axis, axes, how, dtype);
  if (!axis.factor) return Scalar(axis.size).as(dtype) / axis.count;
  const Value step = Scalar(1 / *axis.factor).as(dtype);
  const Value snaps = snaps_to_whole(axis, axes, how);
  return snaps ? where(snaps, 1 / std::floor(*axis.factor), step) : step;
}

// Gives an axis `count` elements, which lie `step` of the old ones apart.
Value resample(Value x, int64_t axis, Dim count, Value step, const Resampling& how) {
  const Value index = cast(arange(count), step.dtype());
  if (is_nearest(how.filter)) {
    const Value source = (how.filter == Filter::kNearest ? index : index + 0.5) * step;
    return op::Gather(x, cast(minimum(source, x.size(axis) - 1), DType::kInt64), {.axis = axis});
  }
  const Value source = how.align_corners && !how.antialias ? index * step : (index + 0.5) * step - 0.5;
  const Blend blend = how.antialias ? Blend{how.filter, -0.5, maximum(step, 1), true} : Blend{how.filter};
  return blend_along(cast(x, step.dtype()), axis, source, blend);
}

Value resize_by_gathering(Value x, const Axes& axes, const Resampling& how) {
  const DType dtype = is_nearest(how.filter) ? DType::kFloat32 : computation_dtype(x.dtype());
  Value y = x;
  for (int64_t i = std::ssize(axes) - 1; i >= 0; --i) {
    const Axis& axis = axes[static_cast<size_t>(i)];
    if (axis.count == axis.size && !axis.factor && !axis.computed_factor) continue;
    y = resample(y, i + 2, axis.count, step_along(axis, axes, how, dtype), how);
  }
  return cast(y, x.dtype());
}

// PyTorch multiplies by a rounded step where ONNX divides by a rounded scale, and a floor can tell them apart.
bool picks_same_neighbours(const Axis& axis, Filter filter) {
  const ScaleFactor factor = axis.factor ? axis.factor : exact_ratio(axis);
  if (!factor && !(axis.size.is_static() && axis.count.is_static())) return false;
  const double ratio =
      factor ? *factor : static_cast<double>(axis.count.value()) / static_cast<double>(axis.size.value());
  const auto scale = static_cast<float>(ratio);
  const auto step = static_cast<float>(1 / ratio);
  constexpr int64_t kLongestChecked = 1 << 16;
  for (int64_t i = 0; i < std::min(axis.count.range().max, kLongestChecked); ++i) {
    const float place = static_cast<float>(i) + (filter == Filter::kNearest ? 0.0F : 0.5F);
    if (std::floor(place * step) != std::floor(place / scale)) return false;
  }
  return true;
}

bool fits_resize(const Axis& axis, const Axes& axes, const Resampling& how) {
  if (how.antialias || axis.computed_factor || snaps_to_whole(axis, axes, how)) return false;
  // Runtimes copy an input whose shape would not change, whatever the factor.
  if (axis.factor > 1 && axis.factor < 1.5 && !known_ne(axis.count, axis.size)) return false;
  return !is_nearest(how.filter) || picks_same_neighbours(axis, how.filter);
}

// The scale from which Resize derives both the axis's size and its samples, if there is one.
ScaleFactor scale_of(const Axis& axis) {
  if (!axis.factor) return exact_ratio(axis);
  if (!axis.size.is_static() && !is_simple(*axis.factor)) return std::nullopt;
  if (scaled_size(axis.size, *axis.factor) != axis.count) return std::nullopt;
  if (!axis.size.is_static()) return axis.factor;
  const auto narrow = static_cast<float>(*axis.factor);
  const auto rounded_size = static_cast<int64_t>(narrow * static_cast<float>(axis.size.value()));
  return axis.count == rounded_size && axis.count == scaled_size(axis.size, narrow) ? axis.factor : std::nullopt;
}

op::ResizeAttributes resize_attributes(const Resampling& how) {
  if (how.filter == Filter::kNearest) return {.coordinate_transformation_mode = "asymmetric", .nearest_mode = "floor"};
  if (how.filter == Filter::kNearestExact) return {.nearest_mode = "round_prefer_ceil"};
  return {.coordinate_transformation_mode = how.align_corners ? "align_corners" : "half_pixel",
          .mode = how.filter == Filter::kLinear ? "linear" : "cubic"};
}

// A factor that says no more than the sizes do is dropped.
Axes without_idle_factors(Axes axes, const Resampling& how) {
  for (Axis& axis : axes) {
    if (!axis.factor) continue;
    const Value snaps = snaps_to_whole(axis, axes, how);
    const bool is_ratio = axis.factor == exact_ratio(axis) || (axis.size.is_static() && axis.count.is_static() &&
                                                               static_cast<double>(axis.size.value()) * *axis.factor ==
                                                                   static_cast<double>(axis.count.value()));
    if (how.align_corners || *axis.factor <= 0 || is_ratio || (snaps && snaps.known_number() == 1)) axis.factor = {};
  }
  return axes;
}

Value resize(Value x, Axes axes, const Resampling& how) {
  if (!is_floating(x.dtype()) && !is_nearest(how.filter)) {
    throw Error(kUnsupportedUse, "PyTorch interpolates {} in a fixed-point arithmetic of its own", x.dtype())
        .help("convert the tensor to float before resizing it");
  }
  Shape counts;
  for (const Axis& axis : axes) {
    require(axis.size != 0 && !known_le(axis.count, 0), "cannot resize an axis from {} to {}", axis.size, axis.count);
    counts.push_back(axis.count);
  }
  const Shape shape = with_spatial_shape(x, counts);
  if (x.known_empty()) return zeros(shape, x.dtype());
  axes = without_idle_factors(axes, how);
  std::vector<double> scales = {1, 1};
  bool fits = true;
  bool has_factor = false;
  for (const Axis& axis : axes) {
    fits = fits && fits_resize(axis, axes, how);
    has_factor = has_factor || axis.factor || axis.computed_factor;
    const ScaleFactor scale = scale_of(axis);
    // Resize's scales are float32, whatever it blends.
    const bool needs_digits = x.dtype() == DType::kFloat64 && !is_nearest(how.filter);
    if (scale && (!needs_digits || *scale == static_cast<float>(*scale))) scales.push_back(*scale);
  }
  if (shape == x.shape() && !has_factor) return x;
  if (fits && scales.size() == shape.size()) {
    return assume_shape(op::Resize(x, {}, constant(DType::kFloat32, {x.rank()}, scales), {}, resize_attributes(how)),
                        shape);
  }
  if (fits && !has_factor) return op::Resize(x, {}, {}, sizes(shape), resize_attributes(how));
  return resize_by_gathering(x, axes, how);
}

Axes axes_of(Value x, const Shape& counts, const std::vector<ScaleFactor>& factors) {
  require(x.rank() == std::ssize(counts) + 2 && factors.size() == counts.size(),
          "cannot resize {} axes of a batch of shape {}", counts.size(), x.shape());
  Axes axes;
  for (size_t i = 0; i < counts.size(); ++i) axes.push_back({x.shape()[i + 2], counts[i], factors[i]});
  return axes;
}

Axes axes_of(Value x, const std::optional<Shape>& counts, const std::optional<Factors>& factors) {
  require(counts.has_value() != factors.has_value(), "resizing takes either a size or a scale factor");
  if (counts) return axes_of(x, *counts, std::vector<ScaleFactor>(counts->size()));
  Axes axes = axes_of(x, Shape(factors->size()), std::vector<ScaleFactor>(factors->size()));
  for (size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = axes[i];
    const Value factor = (*factors)[i].as(DType::kFloat64);
    axis.factor = factor.known_number();
    axis.computed_factor = axis.factor ? Value() : factor;
    axis.count = axis.factor ? scaled_size(axis.size, *axis.factor) : scaled_size(axis.size, factor);
  }
  return axes;
}

template <Filter kFilter, typename... EachFactor>
Value nearest(Value x, const Shape& counts, EachFactor... factors) {
  return resize(x, axes_of(x, counts, std::vector<ScaleFactor>{factors...}), {kFilter});
}

template <Filter kFilter>
Value nearest_vec(Value x, const std::optional<Shape>& counts, const std::optional<Factors>& factors) {
  return resize(x, axes_of(x, counts, factors), {kFilter});
}

template <Filter kFilter, bool kAntialias, typename... EachFactor>
Value smooth(Value x, const Shape& counts, bool align_corners, EachFactor... factors) {
  return resize(x, axes_of(x, counts, std::vector<ScaleFactor>{factors...}), {kFilter, align_corners, kAntialias});
}

template <Filter kFilter, bool kAntialias>
Value smooth_vec(Value x, const std::optional<Shape>& counts, bool align_corners,
                 const std::optional<Factors>& factors) {
  return resize(x, axes_of(x, counts, factors), {kFilter, align_corners, kAntialias});
}

Filter filter_named(std::string_view mode) {
  if (mode == "nearest") return Filter::kNearest;
  if (mode == "nearest-exact") return Filter::kNearestExact;
  if (mode == "bicubic") return Filter::kCubic;
  if (mode != "linear" && mode != "bilinear" && mode != "trilinear") refuse("unknown interpolation mode `{}`", mode);
  return Filter::kLinear;
}

template <typename List>
std::optional<List> per_spatial_axis(const Operand& argument, Value x) {
  if (argument.is_none() || argument.kind() == Operand::Kind::kList) return unpacked<std::optional<List>>(argument);
  return List(spatial_shape(x).size(), unpacked<typename List::value_type>(argument));
}

// TorchScript's builtin. Unlike `F.interpolate`, it recomputes the factor from the sizes unless told not to.
Value interpolate(Value x, const Operand& size, const Operand& factor, std::string_view mode,
                  std::optional<bool> align_corners, std::optional<bool> recompute_factor, bool antialias) {
  Axes axes = axes_of(x, per_spatial_axis<Shape>(size, x), per_spatial_axis<Factors>(factor, x));
  Shape counts;
  for (Axis& axis : axes) {
    if (recompute_factor.value_or(true)) axis = {axis.size, axis.count};
    counts.push_back(axis.count);
  }
  if (mode == "area") return call("adaptive_avg_pool" + std::to_string(axes.size()) + "d", {x, counts}).value();
  return resize(x, axes, {filter_named(mode), align_corners.value_or(false), antialias});
}

template <Filter kFilter>
void register_nearest(Registry& r, const std::string& name) {
  r.add(name + "1d", &nearest<kFilter, ScaleFactor>);
  r.add(name + "2d", &nearest<kFilter, ScaleFactor, ScaleFactor>);
  r.add(name + "3d", &nearest<kFilter, ScaleFactor, ScaleFactor, ScaleFactor>);
  r.add(name + "1d.vec " + name + "2d.vec " + name + "3d.vec", &nearest_vec<kFilter>);
}

template <Filter kFilter, bool kAntialias, typename... EachFactor>
void register_smooth(Registry& r, const std::string& name) {
  constexpr std::string_view kFloatsOnly = "Floating-point tensors only.";
  r.add(name, &smooth<kFilter, kAntialias, EachFactor...>).limit(kFloatsOnly);
  r.add(name + ".vec", &smooth_vec<kFilter, kAntialias>).limit(kFloatsOnly);
}

}  // namespace

void register_interpolation(Registry& r) {
  register_nearest<Filter::kNearest>(r, "upsample_nearest");
  register_nearest<Filter::kNearestExact>(r, "_upsample_nearest_exact");
  register_smooth<Filter::kLinear, false, ScaleFactor>(r, "upsample_linear1d");
  register_smooth<Filter::kLinear, false, ScaleFactor, ScaleFactor>(r, "upsample_bilinear2d");
  register_smooth<Filter::kLinear, false, ScaleFactor, ScaleFactor, ScaleFactor>(r, "upsample_trilinear3d");
  register_smooth<Filter::kCubic, false, ScaleFactor, ScaleFactor>(r, "upsample_bicubic2d");
  register_smooth<Filter::kLinear, true, ScaleFactor, ScaleFactor>(r, "_upsample_bilinear2d_aa");
  register_smooth<Filter::kCubic, true, ScaleFactor, ScaleFactor>(r, "_upsample_bicubic2d_aa");
  register_smooth<Filter::kLanczos, true, ScaleFactor, ScaleFactor>(r, "_upsample_lanczos2d_aa");
  r.add("__interpolate __interpolate.scale_list __interpolate.size_list __interpolate.size_list_scale_list",
        interpolate);
}

}  // namespace pt2onnx::lower
