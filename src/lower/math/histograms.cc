// Counting values in bins.

#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/order.h"
#include "lower/math/reductions.h"

namespace pt2onnx::lower::math {
namespace {

/// The sum of the weights that fall in each bin.
Value tally(Value bins, Value weights, Dim bin_count) {
  return op::ScatterElements(zeros({bin_count}, weights.dtype()), bins, weights, {.reduction = "add"});
}

Value bincount(Value x, std::optional<Value> weights, Dim min_length) {
  const Value bins = cast(x, DType::kInt64);
  const Dim needed = to_dim(reduce_max(pad_axis(bins, 0, 0, 1, -1), {0}) + 1, {.min = 0});
  if (weights && weights->dtype() != DType::kFloat32) weights = cast(*weights, DType::kFloat64);
  return tally(bins, weights ? *weights : full_like(bins, 1), max(needed, min_length));
}

struct Interval {
  Value low;
  Value high;
};

Interval extent_of(Value line) {
  const Value is_empty = to_value(line.size(0)) < 1;
  return {where(is_empty, 0, reduce_min(line, {0})), where(is_empty, 1, reduce_max(line, {0}))};
}

Interval widen_if_point(const Interval& range, double margin) {
  const Value extra = cast(equal(range.low, range.high), range.low.dtype()) * margin;
  return {range.low - extra, range.high + extra};
}

Value histc(Value x, int64_t bin_count, double min, double max) {
  require(bin_count > 0, "a histogram needs at least one bin");
  const Value line = flatten(widen(to_inexact(x)));
  const Interval range = min == max ? widen_if_point(extent_of(line), 1)
                                    : Interval{Scalar(min).as(line.dtype()), Scalar(max).as(line.dtype())};
  const Value is_inside = (line >= range.low) & (line <= range.high);
  const Value place = where(is_inside, (line - range.low) * bin_count / (range.high - range.low), 0);
  const Value bins = minimum(cast(place, DType::kInt64), bin_count - 1);
  return cast(tally(bins, cast(is_inside, line.dtype()), bin_count), x.dtype());
}

using Bounds = std::optional<std::vector<double>>;

/// The edges along each coordinate of `points`, which has a row for each point.
Values even_edges(Value points, const Ints& bin_counts, const Bounds& bounds) {
  require(points.size(1).value() == std::ssize(bin_counts), "a histogram needs a bin count for each coordinate");
  require(!bounds || bounds->size() == 2 * bin_counts.size(), "a histogram's range needs two ends for each coordinate");
  const DType dtype = points.dtype();
  Values edges;
  for (size_t i = 0; i < bin_counts.size(); ++i) {
    const Interval range =
        widen_if_point(bounds ? Interval{Scalar((*bounds)[2 * i]).as(dtype), Scalar((*bounds)[2 * i + 1]).as(dtype)}
                              : extent_of(select(points, 1, i)),
                       0.5);
    edges.push_back(call("linspace.Tensor_Tensor", {range.low, range.high, bin_counts[i] + 1, dtype}).value());
  }
  return edges;
}

Value histogram_of(Value points, const Values& edges, std::optional<Value> weight, bool density) {
  const auto rank = static_cast<int64_t>(edges.size());
  Value weights = weight ? flatten(*weight) : ones({points.size(0)}, points.dtype());
  Value cells = to_value(0);
  Value volumes = Scalar(1).as(points.dtype());
  Shape shape;
  for (int64_t i = 0; i < rank; ++i) {
    const Value line = select(points, 1, i);
    const Value lefts = slice(edges[i], 0, 0, -1);
    shape.push_back(lefts.size(0));
    // The last bin includes its right edge.
    weights = where((line >= select(edges[i], 0, 0)) & (line <= select(edges[i], 0, -1)), weights, 0);
    cells = cells * shape.back() + search_sorted(slice(lefts, 0, 1, INT64_MAX), line, true);
    volumes = unsqueeze(volumes, {-1}) * (slice(edges[i], 0, 1, INT64_MAX) - lefts);
  }
  const Value totals = reshape(tally(cells, weights, product(shape)), shape);
  return density ? totals / reduce_sum(weights, {0}) / volumes : totals;
}

Value as_points(Value x) { return reshape(x, {product(subshape(x.shape(), 0, -1)), x.size(-1)}); }

/// `bins` is one count, or a list of counts or of tensors of edges.
Values edges_for(Value points, const Operand& bins, const Bounds& bounds) {
  if (bins.kind() == Operand::Kind::kScalar) {
    return even_edges(points, Ints(points.size(1).value(), unpacked<int64_t>(bins)), bounds);
  }
  if (bins.kind() == Operand::Kind::kValue) return {bins.value()};
  require(!bins.items().empty(), "a histogram needs at least one coordinate");
  if (bins.items().front().kind() == Operand::Kind::kValue) return unpacked<Values>(bins);
  return even_edges(points, unpacked<Ints>(bins), bounds);
}

Values histogram(Value x, const Operand& bins, const Bounds& bounds, std::optional<Value> weight, bool density) {
  const Value points = unsqueeze(flatten(x), {1});
  const Values edges = edges_for(points, bins, bounds);
  return {histogram_of(points, edges, weight, density), edges[0]};
}

Operand histogramdd(Value x, const Operand& bins, const Bounds& bounds, std::optional<Value> weight, bool density) {
  const Values edges = edges_for(as_points(x), bins, bounds);
  return Operands{histogram_of(as_points(x), edges, weight, density), edges};
}

template <size_t kIndex>
Operand part_of_histogramdd(Value x, const Operand& bins, const Bounds& bounds, std::optional<Value> weight,
                            bool density) {
  return histogramdd(x, bins, bounds, weight, density).items()[kIndex];
}

}  // namespace

void register_histograms(Registry& r) {
  r.add("bincount", bincount);
  r.add("histc", histc);
  r.add("histogram.bin_ct", histogram);
  r.add("histogram.bins_tensor", [](Value x, Value edges, std::optional<Value> weight, bool density) {
    return histogram(x, edges, {}, weight, density);
  });
  r.add("histogramdd histogramdd.int_bins histogramdd.TensorList_bins", histogramdd);
  r.add("_histogramdd_from_bin_cts", part_of_histogramdd<0>);
  r.add("_histogramdd_bin_edges", part_of_histogramdd<1>);
  r.add("_histogramdd_from_bin_tensors", [](Value x, const Values& edges, std::optional<Value> weight, bool density) {
    return histogram_of(as_points(x), edges, weight, density);
  });
}

}  // namespace pt2onnx::lower::math
