// Types of neural-network layers, signal transforms and quantization.

#include <cmath>

#include "graph/algebra.h"
#include "graph/infer/rules.h"

namespace pt2onnx::inline graph::infer {
namespace {

/// How a sliding window moves along one spatial axis.
struct Window {
  Window(const Node& node, int64_t axis, Dim kernel) : stride(item(node, "strides", axis, 1)) {
    extent = (kernel - 1) * item(node, "dilations", axis, 1) + 1;
    before = item(node, "pads", axis, 0);
    after = item(node, "pads", axis + node.input(0).rank() - 2, 0);
  }

  static int64_t item(const Node& node, AttributeName<> name, int64_t index, int64_t otherwise) {
    const Attribute* attribute = node.find(name);
    return attribute == nullptr ? otherwise : attribute->ints.at(index);
  }

  Dim positions(Dim size, bool rounds_up) const {
    const Dim room = size + before + after - extent;
    if (!rounds_up) return floor_div(room, stride) + 1;
    return min(ceil_div(room, stride), floor_div(size + before - 1, stride)) + 1;  // None starts in the padding.
  }

  int64_t stride;
  Dim extent;
  int64_t before = 0;
  int64_t after = 0;
};

Shape convolved(const Node& node) {
  check_same_dtype(node);
  const Value x = node.input(0);
  const Value weight = node.input(1);
  const bool is_transposed = node.op == Op::kConvTranspose;
  const int64_t groups = node.get_int("group");
  const bool fits = x.rank() == weight.rank() && x.rank() > 2 &&
                    !known_ne(x.size(1), is_transposed ? weight.size(0) : weight.size(1) * groups);
  require(fits, "an input of shape {} does not fit convolution weights of shape {}", x.shape(), weight.shape());
  Shape shape{x.size(0), is_transposed ? weight.size(1) * groups : weight.size(0)};
  for (int64_t axis = 0; axis < x.rank() - 2; ++axis) {
    const Window window(node, axis, weight.size(axis + 2));
    const Dim size = x.size(axis + 2);
    const int64_t margin = Window::item(node, "output_padding", axis, 0) - window.before - window.after;
    shape.push_back(is_transposed ? (size - 1) * window.stride + window.extent + margin
                                  : window.positions(size, false));
  }
  return shape;
}

Shape pooled(const Node& node) {
  const Value x = node.input(0);
  const Ints kernel = node.get_ints("kernel_shape");
  ensure(std::ssize(kernel) == x.rank() - 2, "{} has {} axes for shape {}", node.op_type(), kernel.size(), x.shape());
  Shape shape = subshape(x.shape(), 0, 2);
  for (int64_t axis = 0; axis < x.rank() - 2; ++axis) {
    shape.push_back(Window(node, axis, kernel[axis]).positions(x.size(axis + 2), node.get_int("ceil_mode") != 0));
  }
  return shape;
}

Dim scaled(Dim size, double scale) {
  constexpr int64_t kDenominator = 64;  // Multiples of its inverse are exact in float32.
  if (size.is_static()) return static_cast<int64_t>(static_cast<float>(size.value()) * static_cast<float>(scale));
  const double numerator = scale * kDenominator;
  if (numerator != std::floor(numerator) || numerator > 0x1p20) return Dim::unknown();
  return floor_div(size * static_cast<int64_t>(numerator), kDenominator);
}

Shape resized(const Node& node) {
  if (node.input(3) && !node.input(3).known_empty()) return elements_of(node.input(3));
  Shape shape = node.input(0).shape();
  const Constant* scales = node.input(2).constant();
  const std::vector<double> factors = scales != nullptr ? scales->doubles() : std::vector<double>();
  for (size_t i = 0; i < shape.size(); ++i)
    shape[i] = factors.empty() ? Dim::unknown() : scaled(shape[i], factors.at(i));
  return shape;
}

Types recurrent(const Node& node) {
  const Value x = node.input(0);
  const ValueType state{x.dtype(), {node.input(2).size(0), x.size(1), node.input(2).size(2)}};
  Types types(node.op == Op::kLSTM ? 3 : 2, state);
  types.front().shape = join({x.size(0)}, state.shape);
  return types;
}

Shape fourier(Node& node) {
  const Value x = node.input(0);
  const int64_t axis = wrap_axis(node.input(2) ? elements_of(node.input(2)).front().value() : -2, x.rank());
  node.inputs.resize(3);
  node.inputs[2] = to_value(axis);
  const bool is_onesided = node.get_int("onesided") != 0;
  ensure(!is_onesided || node.get_int("inverse") == 0, "an inverse DFT is one-sided");
  const Dim length = node.input(1) ? elements_of(node.input(1)).front() : x.size(axis);
  return with_size(with_size(x.shape(), axis, is_onesided ? floor_div(length, 2) + 1 : length), -1, 2);
}

Shape short_time_fourier(const Node& node) {
  const Value x = node.input(0);
  const Dim length = node.input(3) ? elements_of(node.input(3)).front() : node.input(2).size(0);
  const Dim frames = floor_div(x.size(1) - length, elements_of(node.input(1)).front()) + 1;
  return {x.size(0), frames, node.get_int("onesided") != 0 ? floor_div(length, 2) + 1 : length, 2};
}

std::optional<Shape> layer_shape(Node& node) {
  const Value x = node.input(0);
  switch (node.op) {
    case Op::kConv:
    case Op::kConvTranspose:
      return convolved(node);
    case Op::kAveragePool:
      return pooled(node);
    case Op::kGlobalAveragePool:
    case Op::kGlobalMaxPool:
      return join(subshape(x.shape(), 0, 2), Shape(subshape(x.shape(), 2).size(), 1));
    case Op::kLayerNormalization:
    case Op::kRMSNormalization:
      axis_of(node, x.rank());
      [[fallthrough]];
    case Op::kBatchNormalization:
    case Op::kGroupNormalization:
    case Op::kInstanceNormalization:
    case Op::kRotaryEmbedding:
      return x.shape();
    case Op::kAttention:
      check_same_dtype(node, 0, 3);
      return with_size(x.shape(), -1, node.input(2).size(-1));
    case Op::kResize:
      return resized(node);
    case Op::kGridSample:
      return join(subshape(x.shape(), 0, 2), subshape(node.input(1).shape(), 1, -1));
    case Op::kCol2Im:
      return join({x.size(0), floor_div(x.size(1), product(elements_of(node.input(2))))}, elements_of(node.input(1)));
    case Op::kRoiAlign:
      return Shape{node.input(1).size(0), x.size(1), node.get_int("output_height"), node.get_int("output_width")};
    case Op::kMaxRoiPool:
      return join({node.input(1).size(0), x.size(1)}, to_shape(node.get_ints("pooled_shape")));
    case Op::kDFT:
      return fourier(node);
    case Op::kSTFT:
      return short_time_fourier(node);
    default:
      return std::nullopt;
  }
}

/// The axis matters only to a scale for each channel.
void normalise_channel_axis(Node& node) {
  if (node.input(1).rank() > 0) axis_of(node, node.input(0).rank());
}

}  // namespace

Types layer(Node& node) {
  const Value x = node.input(0);
  if (std::optional<Shape> shape = layer_shape(node)) return {{x.dtype(), *std::move(shape)}};
  switch (node.op) {
    case Op::kMaxPool: {
      const Shape shape = pooled(node);
      return {{x.dtype(), shape}, {DType::kInt64, shape}};
    }
    case Op::kGRU:
    case Op::kLSTM:
    case Op::kRNN:
      return recurrent(node);
    case Op::kNonMaxSuppression:
      return {{DType::kInt64, {Dim::unknown(), 3}}};
    case Op::kQuantizeLinear:
      normalise_channel_axis(node);
      return {{node.input(2) ? node.input(2).dtype() : DType::kUInt8, x.shape()}};
    case Op::kDequantizeLinear:
      normalise_channel_axis(node);
      return {{node.input(1).dtype(), x.shape()}};
    case Op::kDynamicQuantizeLinear:
      return {{DType::kUInt8, x.shape()}, {DType::kFloat32, {}}, {DType::kUInt8, {}}};
    default:
      return {};
  }
}

}  // namespace pt2onnx::inline graph::infer
