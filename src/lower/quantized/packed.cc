#include "lower/quantized/packed.h"

#include "graph/graph.h"
#include "lower/nn/layers.h"
#include "lower/quantized/quantized.h"

namespace pt2onnx::lower {
namespace {

const Operand& field(const Operand& packed, size_t index) {
  require(index < packed.items().size(), "a packed weight has too few fields");
  return packed.items()[index];
}

Ints numbers_in(const Operand& tensor) {
  const Constant* numbers = tensor.value().constant();
  if (numbers == nullptr) refuse("a packed convolution's settings must be known at export");
  return numbers->ints();
}

/// What each of PyTorch's three layouts holds.
struct ConvolutionState {
  // The number of spatial axes, then strides, paddings, dilations, output paddings, groups, and whether it is
  // transposed.
  Ints settings;
  Operand weight;
  Operand bias;
};

// (weight, bias, strides, paddings, dilations, groups), with each number in a tensor.
ConvolutionState first_layout(const Operand& packed) {
  Ints settings = {std::ssize(field(packed, 2).items())};
  for (const size_t list : {2U, 3U, 4U}) {
    for (const Operand& number : field(packed, list).items()) settings.push_back(numbers_in(number).at(0));
  }
  settings.insert(settings.end(), static_cast<size_t>(settings[0]), 0);
  settings.insert(settings.end(), {numbers_in(field(packed, 5)).at(0), 0});
  return {settings, field(packed, 0), field(packed, 1)};
}

ConvolutionState state_of(const Operand& packed) {
  const Operand::Kind version = field(packed, 0).kind();
  if (version == Operand::Kind::kQuantized) return first_layout(packed);
  const Operand& second = field(packed, 1);
  const Operand& third = field(packed, 2);
  if (version == Operand::Kind::kString) return {numbers_in(field(second, 0)), field(second, 1), field(third, 0)};
  return {unpacked<Ints>(second), field(third, 1), field(third, 2)};
}

Operands pack_convolution(const Quantized& weight, OptionalValue bias, const std::vector<Ints>& geometry,
                          int64_t groups, bool is_transposed) {
  Ints settings = {weight.integers.rank() - 2};
  for (const Ints& numbers : geometry) {
    for (const int64_t number : per_axis(numbers, settings[0])) settings.push_back(number);
  }
  settings.insert(settings.end(), {groups, is_transposed ? 1 : 0});
  return {3, settings, Operands{Operand(), weight, bias}};
}

Operands conv_prepack(const Quantized& weight, OptionalValue bias, const Ints& stride, const Ints& padding,
                      const Ints& dilation, int64_t groups) {
  return pack_convolution(weight, bias, {stride, padding, dilation, {0}}, groups, false);
}

Operands conv_transpose_prepack(const Quantized& weight, OptionalValue bias, const Ints& stride, const Ints& padding,
                                const Ints& output_padding, const Ints& dilation, int64_t groups) {
  return pack_convolution(weight, bias, {stride, padding, dilation, output_padding}, groups, true);
}

template <int kRank>
Operands conv_unpack(const Operand& packed) {
  const PackedConvolution conv(packed, kRank);
  return {conv.weight, conv.bias};
}

}  // namespace

PackedLinear::PackedLinear(const Operand& packed)
    : weight(field(packed, 0)), bias(unpacked<OptionalValue>(field(packed, 1))) {}

PackedConvolution::PackedConvolution(const Operand& packed, int64_t rank) {
  const ConvolutionState state = state_of(packed);
  weight = state.weight.quantized();
  bias = unpacked<OptionalValue>(state.bias);
  const int64_t packed_rank = weight.integers.rank() - 2;
  require(std::ssize(state.settings) == 4 * packed_rank + 3 && (packed_rank == rank || (packed_rank == 2 && rank == 1)),
          "a packed weight of shape {} does not fit its convolution", weight.integers.shape());
  if (packed_rank != rank) weight.integers = squeeze(weight.integers, {2});
  auto next = state.settings.begin() + 1;
  for (Ints* numbers : {&stride, &padding, &dilation, &output_padding}) {
    next += packed_rank;
    numbers->assign(next - rank, next);
  }
  groups = next[0];
  is_transposed = (next[1] & 1) != 0;
}

Value PackedConvolution::apply(Value x, Value float_weight, OptionalValue float_bias) const {
  return call("convolution",
              {x, float_weight, float_bias, stride, padding, dilation, is_transposed, output_padding, groups})
      .value();
}

void register_packed_weights(Registry& r) {
  r.add("quantized::conv_prepack quantized::conv1d_prepack quantized::conv2d_prepack quantized::conv3d_prepack",
        conv_prepack);
  r.add("quantized::conv_transpose1d_prepack quantized::conv_transpose2d_prepack quantized::conv_transpose3d_prepack",
        conv_transpose_prepack);
  r.add("quantized::conv1d_unpack quantized::conv_transpose1d_unpack", &conv_unpack<1>);
  r.add("quantized::conv_unpack quantized::conv2d_unpack quantized::conv_transpose2d_unpack", &conv_unpack<2>);
  r.add("quantized::conv3d_unpack quantized::conv_transpose3d_unpack", &conv_unpack<3>);
  r.add("quantized::linear_prepack quantized::linear_prepack_fp16", [](const Operand& weight, OptionalValue bias) {
    return Operands{weight, bias};
  });
  r.add("quantized::linear_unpack", [](const Operand& packed) { return packed; });
}

}  // namespace pt2onnx::lower
