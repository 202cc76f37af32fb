// Images as columns of patches, and back: `F.unfold` and `F.fold`.

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

Value im2col(Value input, const Ints& kernel, const Ints& dilation, const Ints& padding, const Ints& stride) {
  const Batch batch(input, 2);
  Value x = batch.input();
  for (const size_t i : {1U, 0U}) {
    const auto axis = static_cast<int64_t>(i) + 2;
    x = pad_axis(x, axis, padding.at(i), padding.at(i));
    const Dim count = window_count(x.size(axis), extent(kernel.at(i), dilation.at(i)), stride.at(i));
    const Value positions = arange_along(kernel[i], 0, 2) * dilation[i] + arange(count) * stride[i];
    x = op::Gather(x, positions, {.axis = axis});
  }
  x = swap_axes(x, 3, 4);  // [batch, channels, kernel rows, kernel columns, rows, columns]
  return batch.restore(reshape(x, {x.size(0), product(subshape(x.shape(), 1, 4)), product(subshape(x.shape(), 4))}));
}

Value col2im(Value input, const Shape& output_size, const Ints& kernel, const Ints& dilation, const Ints& padding,
             const Ints& stride) {
  const Batch batch(input, 1);
  const Value x = batch.input();
  const Shape shape = join({x.size(0), floor_div(x.size(1), product(to_shape(kernel)))}, output_size);
  if (x.known_empty()) return batch.restore(zeros(shape, x.dtype()));
  const Value y = op::Col2Im(x, sizes(output_size), ints(kernel),
                             {.dilations = dilation, .pads = onnx_pads(padding, padding), .strides = stride});
  return batch.restore(assume_shape(y, shape));
}

}  // namespace

void register_patches(Registry& r) {
  r.add("im2col", im2col).complex();
  r.add("col2im", col2im);
}

}  // namespace pt2onnx::lower
