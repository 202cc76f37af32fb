// The operators that torchao's quantized tensors compute with. Each block of a tensor has a scale and a zero point.

#include <cfloat>

#include "graph/graph.h"
#include "lower/nn/layers.h"
#include "lower/quantized/quantized.h"
#include "lower/quantized/tensors.h"

namespace pt2onnx::lower {
namespace {

using Bound = std::optional<Scalar>;

/// A view of a tensor in which the blocks have axes of their own.
struct Blocks {
  Blocks(Value x, const Shape& block) {
    require(std::ssize(block) == x.rank(), "a block of {} does not fit a tensor of {}", block, x.shape());
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Dim size = x.size(axis), length = block[axis];
      counts.push_back(length == size ? 1 : floor_div(size, length));
      if (length == 1 || length != size) {
        view.push_back(counts.back());
        parameters.push_back(counts.back());
      }
      if (length == 1) continue;
      inner_axes.push_back(std::ssize(view));
      view.push_back(length);
      parameters.emplace_back(1);
    }
  }

  Value spread(Value parameter, DType dtype) const { return cast(reshape(parameter, parameters), dtype); }

  Shape view, parameters, counts;
  Ints inner_axes;
};

std::pair<double, double> integer_bounds(DType dtype, const Bound& first, const Bound& last) {
  if (!is_integer(dtype)) refuse("quantization to {} is not supported", dtype);
  return {first.value_or(lowest(dtype)).to_double(), last.value_or(highest(dtype)).to_double()};
}

bool is_given(const OptionalValue& zero_point) { return zero_point && !zero_point->known_empty(); }

Value quantize_affine(Value x, const Shape& block, Value scale, OptionalValue zero_point, DType dtype, Bound first,
                      Bound last) {
  const auto [least, greatest] = integer_bounds(dtype, first, last);
  const Blocks blocks(x, block);
  const DType real = promote_types(x.dtype(), scale.dtype());
  Value steps = op::Round(cast(reshape(x, blocks.view), real) * blocks.spread(op::Reciprocal(scale), real));
  if (is_given(zero_point)) steps = steps + blocks.spread(*zero_point, real);
  return cast(reshape_like(minimum(maximum(steps, least), greatest), x), dtype);
}

/// With a row for each block, which is how `given_integers` finds it again.
Value dequantize_matrix(Value x, const Shape& block, Value scale, const OptionalValue& zero_point) {
  if (x.constant() == nullptr || x.dtype() != DType::kInt8 || x.rank() != 2 || x.known_empty()) return {};
  if ((block[0] != 1 && block != x.shape()) || (is_given(zero_point) && zero_point->dtype() != x.dtype())) return {};
  require(known_lt(0, block[1]) && x.size(1).value() % block[1].value() == 0, "the blocks do not divide the rows");
  const Dim count = floor_div(x.numel(), block[1]);
  const auto each = [&](Value parameter) {
    const std::optional<double> number = parameter.known_number();
    return number ? constant(parameter.dtype(), {count.value()}, std::vector(count.value(), *number)) : parameter;
  };
  const Value zeros = is_given(zero_point) ? *zero_point : Scalar(0).as(x.dtype());
  if (scale.constant() == nullptr || zeros.constant() == nullptr) return {};
  const Grid grid = make_grid(each(scale), each(zeros), x.dtype(), 0);
  return reshape_like(dequantize(on_grid(reshape(x, {count, block[1]}), grid)), x);
}

Value dequantize_affine(Value x, const Shape& block, Value scale, OptionalValue zero_point, Ignored /*input_dtype*/,
                        Ignored /*quant_min*/, Ignored /*quant_max*/, DType dtype) {
  const Blocks blocks(x, block);
  if (const Value matrix = dtype == DType::kFloat64 ? Value() : dequantize_matrix(x, block, scale, zero_point)) {
    return cast(matrix, dtype);
  }
  Value steps = cast(reshape(x, blocks.view), dtype);
  if (is_given(zero_point)) steps = steps - blocks.spread(*zero_point, dtype);
  const DType real = promote_types(dtype, scale.dtype());
  return cast(reshape_like(cast(steps, real) * blocks.spread(scale, real), x), dtype);
}

Values choose_affine_parameters(OptionalValue input, std::string_view mapping, const Shape& block, DType dtype,
                                Bound first, Bound last, std::optional<double> eps, std::optional<DType> scale_dtype,
                                std::optional<DType> zero_point_dtype, bool keeps_axes) {
  require(input.has_value(), "there is no tensor to choose a scale for");
  const auto [least, greatest] = integer_bounds(dtype, first, last);
  const Blocks blocks(*input, block);
  const Value x = reshape(*input, blocks.view);
  const Value low = minimum(reduce_min(x, blocks.inner_axes), 0), high = maximum(reduce_max(x, blocks.inner_axes), 0);
  const bool is_asymmetric = mapping == "ASYMMETRIC";
  require(is_asymmetric || mapping == "SYMMETRIC" || mapping == "SYMMETRIC_NO_CLIPPING_ERR", "there is no mapping `{}`",
          mapping);
  Value scale = is_asymmetric            ? (high - low) / (greatest - least)
                : mapping == "SYMMETRIC" ? maximum(-low, high) / ((greatest - least) / 2)
                                         : maximum(low / least, high / greatest);
  scale = maximum(scale, eps.value_or(x.dtype() == DType::kFloat16 ? 0x1p-14 : FLT_MIN));
  const Value zero_point = is_asymmetric ? minimum(maximum(least - op::Round(low / scale), least), greatest)
                                         : full_like(scale, static_cast<int64_t>((greatest + least + 1) / 2));
  const auto shaped = [&](Value part, DType to) { return cast(keeps_axes ? reshape(part, blocks.counts) : part, to); };
  return {shaped(scale, scale_dtype.value_or(x.dtype())),
          shaped(zero_point, zero_point_dtype.value_or(is_asymmetric ? DType::kInt32 : x.dtype()))};
}

}  // namespace

void register_affine_quantization(Registry& r) {
  r.add("torchao::quantize_affine", quantize_affine);
  r.add("torchao::dequantize_affine", dequantize_affine);
  r.add("torchao::choose_qparams_affine", choose_affine_parameters);
}

}  // namespace pt2onnx::lower
