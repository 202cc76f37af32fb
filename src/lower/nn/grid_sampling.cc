// Sampling at computed places: `grid_sample`, `affine_grid` and deformable convolution.

#include <array>

#include "graph/interpolation.h"
#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

// PyTorch's numbering.
constexpr std::array<std::string_view, 3> kModes = {"linear", "nearest", "cubic"};
constexpr std::array<std::string_view, 3> kPaddings = {"zeros", "border", "reflection"};

std::string_view named(const std::array<std::string_view, 3>& names, int64_t number) {
  require(number >= 0 && number < std::ssize(names), "{} is not a mode of grid sampling", number);
  return names[static_cast<size_t>(number)];
}

Value reflected(Value position, Dim size, bool align_corners) {
  const Dim period = align_corners ? max(2 * size - 2, 1) : 2 * size;
  const Value phase = op::Mod(position, to_value(period));
  return minimum(phase, (align_corners ? period : period - 1) - phase);
}

// PyTorch brings each of the 16 taps inside the image, where runtimes bring in the place between them.
Value sample_cubic(Value x, Value grid, std::string_view padding, bool align_corners) {
  const auto taps_along = [&](int64_t coordinate) {
    const Dim size = x.size(-1 - coordinate);
    const Value unit = (select(grid, -1, coordinate) + 1) * 0.5;
    const Value source = align_corners ? unit * (size - 1) : unit * size - 0.5;
    const auto [places, weights] = taps_around(source, {Filter::kCubic});
    const Value position = cast(places, DType::kInt64);
    const Value inside =
        padding == "border" ? minimum(maximum(position, 0), size - 1) : reflected(position, size, align_corners);
    const Ints spread = {coordinate == 0 ? -2 : -1};
    return std::pair(unsqueeze(inside, spread), unsqueeze(weights, spread));
  };
  const auto [columns, column_weights] = taps_along(0);
  const auto [rows, row_weights] = taps_along(1);
  const Dim count = grid.size(1) * grid.size(2) * 16;
  const Value positions =
      expand(reshape(rows * x.size(3) + columns, {x.size(0), 1, count}), with_spatial_shape(x, {count}));
  const Value taps = reshape(op::GatherElements(flatten_planes(x), positions, {.axis = 2}),
                             with_spatial_shape(x, {grid.size(1), grid.size(2), 4, 4}));
  return reduce_sum(taps * unsqueeze(row_weights * column_weights, {1}), {4, 5});
}

Value grid_sampler(Value x, Value grid, int64_t mode_number, int64_t padding_number, bool align_corners) {
  const std::string_view mode = named(kModes, mode_number);
  const std::string_view padding = named(kPaddings, padding_number);
  require((x.rank() == 4 || (x.rank() == 5 && mode != "cubic")) && grid.rank() == x.rank(),
          "cannot sample a tensor of shape {} on a grid of shape {} in {} mode", x.shape(), grid.shape(), mode);
  const Shape shape = with_spatial_shape(x, subshape(grid.shape(), 1, -1));
  if (product(shape) == 0) return zeros(shape, x.dtype());
  if (mode == "cubic" && padding != "zeros") {
    const DType wide = computation_dtype(x.dtype());
    return cast(sample_cubic(cast(x, wide), cast(grid, wide), padding, align_corners), x.dtype());
  }
  return op::GridSample(x, grid, {.align_corners = align_corners, .mode = mode, .padding_mode = padding});
}

// The centres of an axis's elements, on a scale from -1 to 1.
Value unit_coordinates(Dim count, bool align_corners, DType dtype) {
  return cast(arange(count) * 2 - (count - 1), dtype) / (align_corners ? max(count - 1, 1) : count);
}

Value affine_grid(Value theta, const Shape& size, bool align_corners) {
  const Shape spatial = subshape(size, 2);
  const int64_t rank = std::ssize(spatial);
  require((rank == 2 || rank == 3) && theta.rank() == 3, "cannot make a grid of size {} from matrices of shape {}",
          size, theta.shape());
  const DType dtype = computation_dtype(theta.dtype());
  Values columns;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Value line = unit_coordinates(spatial[static_cast<size_t>(axis)], align_corners, dtype);
    columns.push_back(expand(unsqueeze(line, iota(1, rank - axis)), spatial));
  }
  columns.push_back(ones(spatial, dtype));
  const Value points = cast(reshape(stack(columns, -1), {product(spatial), rank + 1}), theta.dtype());
  return reshape(op::MatMul(points, swap_axes(theta, 1, 2)), join(join({theta.size(0)}, spatial), {rank}));
}

Value deform_conv2d(Value x, Value weight, Value offset, Value mask, Value bias, int64_t stride_h, int64_t stride_w,
                    int64_t pad_h, int64_t pad_w, int64_t dilation_h, int64_t dilation_w, int64_t groups,
                    int64_t offset_groups, bool use_mask) {
  require(x.rank() == 4 && weight.rank() == 4 && offset.rank() == 4, "deform_conv2d takes tensors of rank 4");
  const Dim batch = x.size(0);
  const Shape kernel = spatial_shape(weight);
  const Shape image = spatial_shape(offset);
  const Dim taps = product(kernel);
  const Dim stacks = batch * offset_groups;
  const DType wide = computation_dtype(x.dtype());
  // [stacks, kernel rows, kernel columns, (y, x), rows, columns]
  const Value moves = reshape(cast(offset, wide), join({stacks, kernel[0], kernel[1], 2}, image));
  const auto coordinate = [&](int64_t i, int64_t stride, int64_t pad, int64_t dilation) {
    const auto axis = static_cast<size_t>(i);
    const Value home = arange_along(kernel[axis], i, 4) * dilation + arange_along(image[axis], i + 2, 4) * stride - pad;
    return ((select(moves, 3, i) + cast(home, wide)) * 2 + 1) / x.size(i + 2) - 1;
  };
  const Value grid =
      stack({coordinate(1, stride_w, pad_w, dilation_w), coordinate(0, stride_h, pad_h, dilation_h)}, -1);
  const Value planes = reshape(cast(x, wide), join({stacks, floor_div(x.size(1), offset_groups)}, spatial_shape(x)));
  Value samples = cast(op::GridSample(planes, reshape(grid, {stacks, taps, product(image), 2})), x.dtype());
  if (use_mask) samples = samples * reshape(mask, {stacks, 1, taps, product(image)});
  const Dim depth = weight.size(1) * taps;
  const Value y = op::MatMul(reshape(weight, {groups, floor_div(weight.size(0), groups), depth}),
                             reshape(samples, {batch, groups, depth, product(image)}));
  return reshape(y, join({batch, weight.size(0)}, image)) + along_channels(bias, 4);
}

}  // namespace

void register_grid_sampling(Registry& r) {
  r.add("grid_sampler grid_sampler_2d grid_sampler_3d", grid_sampler);
  r.add("affine_grid_generator", affine_grid);
  r.add("torchvision::deform_conv2d", deform_conv2d);
}

}  // namespace pt2onnx::lower
