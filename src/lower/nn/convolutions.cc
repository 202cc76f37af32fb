// Convolutions, plain and transposed.

#include <algorithm>

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

struct Geometry {
  Ints strides;
  Ints pads;  // As in ONNX: all that come before, then all that come after.
  Ints dilations;
  int64_t groups = 1;
  std::optional<Ints> output_padding = {};  // Set if the convolution is transposed.
};

int64_t spatial_rank(Value weight) {
  require(weight.rank() >= 3, "a convolution's weight needs at least three axes, but has shape {}", weight.shape());
  return weight.rank() - 2;
}

Ints kernel_shape(Value weight) { return is_static(spatial_shape(weight)) ? to_ints(spatial_shape(weight)) : Ints(); }

// ONNX wants the output padding below the stride, and PyTorch also allows it below the dilation. Such padding first
// cancels that of the input, and beyond it no tap reaches.
Value convolve_transposed(Value x, Value weight, OptionalValue bias, const Geometry& g) {
  const size_t rank = g.strides.size();
  const Ints none(rank, 0);
  Ints pads = g.pads;
  Ints output_padding = *g.output_padding;
  Ints unreached = none;
  for (size_t i = 0; i < rank; ++i) {
    if (output_padding[i] < g.strides[i]) continue;
    unreached[i] = std::max<int64_t>(output_padding[i] - pads[rank + i], 0);
    pads[rank + i] -= output_padding[i] - unreached[i];
    output_padding[i] = 0;
  }
  Value y = op::ConvTranspose(x, weight, unreached == none ? bias : std::nullopt,
                              {.dilations = g.dilations,
                               .group = g.groups,
                               .kernel_shape = kernel_shape(weight),
                               .output_padding = output_padding == none ? Ints() : output_padding,
                               .pads = pads,
                               .strides = g.strides});
  for (size_t i = 0; i < rank; ++i) y = pad_axis(y, static_cast<int64_t>(i) + 2, 0, unreached[i]);
  return bias && unreached != none ? y + along_channels(*bias, y.rank()) : y;
}

Value convolve_real(Value x, Value weight, OptionalValue bias, const Geometry& g) {
  if (g.output_padding) return convolve_transposed(x, weight, bias, g);
  return op::Conv(x, weight, bias,
                  {.dilations = g.dilations,
                   .group = g.groups,
                   .kernel_shape = kernel_shape(weight),
                   .pads = g.pads,
                   .strides = g.strides});
}

Value convolve_complex(Value x, Value weight, OptionalValue bias, const Geometry& g) {
  const auto term = [&](int64_t x_part, int64_t weight_part) {
    return convolve_real(select(view_as_real(x), -1, x_part), select(view_as_real(weight), -1, weight_part), {}, g);
  };
  const Value y = view_as_complex(stack({term(0, 0) - term(1, 1), term(0, 1) + term(1, 0)}, -1));
  return bias ? y + along_channels(*bias, y.rank()) : y;
}

Value convolve(Value input, Value weight, OptionalValue bias, const Geometry& g) {
  const Batch batch(input, spatial_rank(weight));
  const Value x = batch.input();
  require(x.dtype() == weight.dtype(), "a convolution's input is {}, but its weight is {}", x.dtype(), weight.dtype());
  const Dim channels = g.output_padding ? weight.size(0) : weight.size(1) * g.groups;
  require(!known_ne(x.size(1), channels), "the convolution takes {} channels, but its input has shape {}", channels,
          input.shape());
  if (bias) bias = cast(*bias, x.dtype());
  const Value y = is_complex(x.dtype()) ? convolve_complex(x, weight, bias, g) : convolve_real(x, weight, bias, g);
  if (channels == 0) return batch.restore(zeros(with_size(y.shape(), 1, 0), y.dtype()));
  return batch.restore(y.known_empty() ? full_like(y, 0) : y);
}

Value convolution(Value x, Value weight, OptionalValue bias, const Ints& stride, const Ints& padding,
                  const Ints& dilation, bool transposed, const Ints& output_padding, int64_t groups) {
  const int64_t rank = spatial_rank(weight);
  const Ints pads = per_axis(padding, rank);
  Geometry g{per_axis(stride, rank), onnx_pads(pads, pads), per_axis(dilation, rank), groups};
  if (transposed) g.output_padding = per_axis(output_padding, rank);
  return convolve(x, weight, bias, g);
}

// The flags that follow choose among kernels.
template <typename... Flags>
Value traced_convolution(Value x, Value weight, OptionalValue bias, const Ints& stride, const Ints& padding,
                         const Ints& dilation, bool transposed, const Ints& output_padding, int64_t groups,
                         Flags... /*unused*/) {
  return convolution(x, weight, bias, stride, padding, dilation, transposed, output_padding, groups);
}

Value conv(Value x, Value weight, OptionalValue bias, const Ints& stride, const Ints& padding, const Ints& dilation,
           int64_t groups) {
  return convolution(x, weight, bias, stride, padding, dilation, false, {}, groups);
}

Value conv_named_padding(Value x, Value weight, OptionalValue bias, const Ints& stride, std::string_view padding,
                         const Ints& dilation, int64_t groups) {
  if (padding == "valid") return conv(x, weight, bias, stride, {0}, dilation, groups);
  require(padding == "same", "padding must be `valid` or `same`, but it is `{}`", padding);
  const int64_t rank = spatial_rank(weight);
  const Ints dilations = per_axis(dilation, rank);
  Ints before;
  Ints after;
  for (size_t i = 0; i < dilations.size(); ++i) {
    const int64_t total = extent(weight.shape()[i + 2], dilations[i]).value() - 1;
    before.push_back(total / 2);
    after.push_back(total - total / 2);
  }
  return convolve(x, weight, bias, {per_axis(stride, rank), onnx_pads(before, after), dilations, groups});
}

Value conv_transpose(Value x, Value weight, OptionalValue bias, const Ints& stride, const Ints& padding,
                     const Ints& output_padding, int64_t groups, const Ints& dilation) {
  return convolution(x, weight, bias, stride, padding, dilation, true, output_padding, groups);
}

// The input is [time, batch, channels] and the weight [kernel, in, out].
Value conv_tbc(Value x, Value weight, Value bias, int64_t pad) {
  const Value y = conv(transpose(x, {1, 2, 0}), transpose(weight, {2, 1, 0}), bias, {1}, {pad}, {1}, 1);
  return transpose(y, {2, 0, 1});
}

}  // namespace

void register_convolutions(Registry& r) {
  r.add("convolution", convolution).complex().autocast();
  r.add("_convolution", &traced_convolution<Ignored, Ignored, Ignored, Ignored>).complex().autocast();
  r.add("_convolution.deprecated", &traced_convolution<Ignored, Ignored, Ignored>).complex().autocast();
  r.add("conv1d conv2d conv3d", conv).complex().autocast();
  r.add("conv1d.padding conv2d.padding conv3d.padding _convolution_mode", conv_named_padding).complex().autocast();
  r.add("conv_transpose1d conv_transpose2d.input conv_transpose3d.input", conv_transpose).complex().autocast();
  r.add("conv_tbc", conv_tbc).autocast();
}

}  // namespace pt2onnx::lower
