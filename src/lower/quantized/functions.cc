// Arithmetic, activations and normalisation on quantized tensors.

#include <algorithm>
#include <cmath>

#include "lower/nn/layers.h"
#include "lower/quantized/quantized.h"
#include "lower/quantized/tensors.h"

namespace pt2onnx::lower {
namespace {

using Number = const Scalar&;
using Tensor = const Quantized&;

/// A float result on the grid that an operator's arguments give, in the dtype of its input.
template <bool kRelu = false>
Quantized result(Value y, Tensor x, Number scale, Number zero_point) {
  const Grid grid = make_grid(scale, zero_point, x.integers.dtype());
  return kRelu ? quantize_relu(y, grid) : quantize(y, grid);
}

/// The float operator `name`, of x and the further arguments.
template <bool kRelu = false>
Quantized through(std::string_view name, Tensor x, Operands arguments, Number scale, Number zero_point) {
  arguments.insert(arguments.begin(), dequantize(x));
  return result<kRelu>(call(name, arguments).value(), x, scale, zero_point);
}

template <bool kRelu>
Quantized add(Tensor a, Tensor b, Number scale, Number zero_point) {
  return result<kRelu>(dequantize(a) + dequantize(b), a, scale, zero_point);
}

template <bool kRelu>
Quantized mul(Tensor a, Tensor b, Number scale, Number zero_point) {
  return result<kRelu>(dequantize(a) * dequantize(b), a, scale, zero_point);
}

/// A grid and its integers' bounds as numbers, for the operators that derive another grid from it.
struct KnownGrid {
  explicit KnownGrid(Tensor x)
      : scale(Scalar::item(x.scale).to_double()),
        zero_point(Scalar::item(x.zero_point).to_dim().value()),
        first(lowest(x.integers.dtype()).to_dim().value()),
        last(highest(x.integers.dtype()).to_dim().value()) {}

  double scale;
  int64_t zero_point;
  int64_t first;
  int64_t last;
};

// The number, in whole steps, moves the zero point. If that leaves the integers' range, the grid is stretched.
template <bool kRelu>
Quantized add_scalar(Tensor x, double number) {
  const KnownGrid grid(x);
  const double steps = std::nearbyint(number / grid.scale);
  const double moved = static_cast<double>(grid.zero_point) - steps;
  const double kept = std::clamp(moved, static_cast<double>(grid.first), static_cast<double>(grid.last));
  const double stretch = 1 + std::abs(moved - kept) / static_cast<double>(grid.last - grid.first);
  return result<kRelu>(dequantize(x) + steps * grid.scale, x, grid.scale * stretch, static_cast<int64_t>(kept));
}

// The number scales the grid, and a negative one mirrors it.
template <bool kRelu>
Quantized mul_scalar(Tensor x, double number) {
  if (number == 0) return result(full_like(dequantize(x), 0), x, 1, 0);
  const KnownGrid grid(x);
  const int64_t zero_point = number > 0 ? grid.zero_point : grid.first + grid.last - grid.zero_point;
  return result<kRelu>(dequantize(x) * number, x, grid.scale * std::abs(number), zero_point);
}

template <bool kRelu>
Quantized cat(const std::vector<Quantized>& parts, int64_t axis, const std::optional<Scalar>& scale,
              const std::optional<Scalar>& zero_point) {
  require(!parts.empty(), "there are no tensors to concatenate");
  Values floats;
  for (Tensor part : parts) floats.push_back(dequantize(part));
  return result<kRelu>(concat(floats, axis), parts[0], scale.value_or(Scalar::item(parts[0].scale)),
                       zero_point.value_or(Scalar::item(parts[0].zero_point)));
}

template <bool kRelu>
Quantized batch_norm(Tensor x, OptionalValue weight, OptionalValue bias, Value mean, Value variance, double eps,
                     Number scale, Number zero_point) {
  return through<kRelu>("batch_norm", x, {weight, bias, mean, variance, false, 0.0, eps, false}, scale, zero_point);
}

// PyTorch's slope for positive numbers is 1 as the weight's grid holds it, which may be far from 1.
Quantized prelu(Tensor x, Tensor weight, Number scale, Number zero_point) {
  const Value one = dequantize(quantize(ones({1}, DType::kFloat32), grid_of(weight)));
  const Value real = dequantize(x);
  const Value slopes = along_channels(flatten(dequantize(weight)), std::max<int64_t>(real.rank(), 2));
  return result(reshape_like(real * where(real > 0, one, slopes), real), x, scale, zero_point);
}

template <bool kRelu>
void register_with_relu(Registry& r) {
  const auto names = [](std::string_view pattern) { return fmt::format(fmt::runtime(pattern), kRelu ? "_relu" : ""); };
  r.add(names("quantized::add{0}"), &add<kRelu>);
  r.add(names("quantized::mul{0}"), &mul<kRelu>);
  r.add(names("quantized::add{0}.Scalar quantized::add_scalar{0} quantized::add_scalar{0}.Tensor"), &add_scalar<kRelu>);
  r.add(names("quantized::mul{0}.Scalar quantized::mul_scalar{0} quantized::mul_scalar{0}.Tensor"), &mul_scalar<kRelu>);
  r.add(names("quantized::add{0}.Scalar2"), [](double number, Tensor x) { return add_scalar<kRelu>(x, number); });
  r.add(names("quantized::mul{0}.Scalar2"), [](double number, Tensor x) { return mul_scalar<kRelu>(x, number); });
  r.add(names("quantized::cat{0}"), &cat<kRelu>);
  r.add(
      names(
          "quantized::batch_norm{0} quantized::batch_norm1d{0} quantized::batch_norm2d{0} quantized::batch_norm3d{0}"),
      &batch_norm<kRelu>);
}

void register_activations(Registry& r) {
  r.add("quantized::sigmoid",
        [](Tensor x, Number scale, Number zero) { return through("sigmoid", x, {}, scale, zero); });
  r.add("quantized::hardswish",
        [](Tensor x, Number scale, Number zero) { return through("hardswish", x, {}, scale, zero); });
  r.add("quantized::softmax", [](Tensor x, int64_t axis, Number scale, Number zero) {
    return through("softmax.int", x, {axis}, scale, zero);
  });
  r.add("quantized::elu", [](Tensor x, Number scale, Number zero, Number alpha, Number gain, Number input_gain) {
    return through("elu", x, {alpha, gain, input_gain}, scale, zero);
  });
  r.add("quantized::celu",
        [](Tensor x, Number scale, Number zero, Number alpha) { return through("celu", x, {alpha}, scale, zero); });
  r.add("quantized::leaky_relu", [](Tensor x, Number slope, Ignored /*inplace*/, Number scale, Number zero) {
    return through("leaky_relu", x, {slope}, scale, zero);
  });
  r.add("quantized::prelu", prelu);
  r.add("quantized::dropout", [](Tensor x, Number scale, Number zero, Number p, bool training) {
    return through("dropout", x, {p, training}, scale, zero);
  });
  r.add("quantized::relu6", [](Tensor x, Ignored /*inplace*/) { return call("relu6", {x}); });
  r.add("quantized::clamp", [](Tensor x, const Operand& low, const Operand& high) {
    return call("clamp", {x, low, high});
  });
  r.add("quantized::threshold", [](Tensor x, Number limit, Number fill) {
    return call("threshold", {x, limit, fill});
  });
}

void register_norms(Registry& r) {
  r.add("quantized_batch_norm", &batch_norm<false>);
  r.add("quantized::layer_norm", [](Tensor x, const Shape& shape, OptionalValue weight, OptionalValue bias, double eps,
                                    Number scale, Number zero) {
    return through("layer_norm", x, {shape, weight, bias, eps}, scale, zero);
  });
  r.add("quantized::group_norm",
        [](Tensor x, int64_t groups, OptionalValue weight, OptionalValue bias, double eps, Number scale, Number zero) {
          return through("group_norm", x, {groups, weight, bias, eps}, scale, zero);
        });
  r.add("quantized::instance_norm",
        [](Tensor x, OptionalValue weight, OptionalValue bias, double eps, Number scale, Number zero) {
          return through("instance_norm", x, {weight, bias, Operand(), Operand(), true, 0.0, eps, false}, scale, zero);
        });
}

template <int kRank>
Operand max_pool(Tensor x, const Ints& kernel, const Ints& stride, const Ints& padding, const Ints& dilation,
                 bool ceil_mode) {
  return call(fmt::format("max_pool{}d", kRank), {x, kernel, stride, padding, dilation, ceil_mode});
}

}  // namespace

void register_quantized_functions(Registry& r) {
  register_with_relu<false>(r);
  register_with_relu<true>(r);
  register_activations(r);
  register_norms(r);
  r.add("quantized::matmul", [](Tensor a, Tensor b, Number scale, Number zero) {
    return through("matmul", a, {dequantize(b)}, scale, zero);
  });
  r.add("quantized::max_pool1d quantized_max_pool1d", &max_pool<1>);
  r.add("quantized::max_pool2d quantized_max_pool2d", &max_pool<2>);
  r.add("quantized_max_pool3d", &max_pool<3>);
}

}  // namespace pt2onnx::lower
