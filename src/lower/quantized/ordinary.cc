#include "lower/quantized/ordinary.h"

#include <algorithm>
#include <array>

#include "graph/algebra.h"
#include "lower/quantized/tensors.h"

namespace pt2onnx::lower {
namespace {

// Their float results go on the grid of their first quantized operand.
constexpr std::string_view kKeepGrid[] = {  // NOLINT(modernize-avoid-c-arrays)
    "_adaptive_avg_pool2d",
    "_adaptive_avg_pool3d",
    "_upsample_nearest_exact2d",
    "_upsample_nearest_exact3d",
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "alias",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "cat",
    "channel_shuffle",
    "chunk",
    "clamp",
    "clone",
    "concat",
    "constant_pad_nd",
    "contiguous",
    "detach",
    "dropout",
    "eq",
    "expand",
    "expand_as",
    "feature_dropout",
    "flatten",
    "flip",
    "ge",
    "gelu",
    "gt",
    "hardtanh",
    "index",
    "index_select",
    "le",
    "leaky_relu",
    "lt",
    "masked_fill",
    "max",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "mean",
    "min",
    "movedim",
    "narrow",
    "ne",
    "pad",
    "permute",
    "pixel_shuffle",
    "pixel_unshuffle",
    "reflection_pad1d",
    "reflection_pad2d",
    "relu",
    "relu6",
    "repeat",
    "reshape",
    "reshape_as",
    "select",
    "slice",
    "sort",
    "split",
    "split_with_sizes",
    "squeeze",
    "stack",
    "std",
    "t",
    "threshold",
    "topk",
    "transpose",
    "unbind",
    "unflatten",
    "unfold",
    "unsqueeze",
    "upsample_bilinear2d",
    "upsample_nearest2d",
    "upsample_nearest3d",
    "view",
    "view_as",
    "__interpolate"};

/// A function whose range is known, and spread over all 256 integers.
struct Bounded {
  std::string_view name;
  double least;
  double greatest;
};
constexpr std::array<Bounded, 3> kBounded = {{{"hardsigmoid", 0, 1}, {"sigmoid", 0, 1}, {"tanh", -1, 1}}};

const Quantized* first_quantized(const Operands& operands) {
  for (const Operand& operand : operands) {
    if (operand.kind() == Operand::Kind::kQuantized) return &operand.quantized();
    if (operand.kind() != Operand::Kind::kList) continue;
    if (const Quantized* item = first_quantized(operand.items())) return item;
  }
  return nullptr;
}

std::optional<Grid> result_grid(std::string_view name, const Quantized& x) {
  constexpr std::string_view kAten = "aten::";
  if (!name.starts_with(kAten)) return std::nullopt;
  name.remove_prefix(kAten.size());
  if (name.ends_with('_')) name.remove_suffix(1);
  for (const Bounded& function : kBounded) {
    if (function.name != name) continue;
    const DType dtype = x.integers.dtype();
    if (byte_width(dtype) != 1) refuse("the operator is only supported on tensors quantized to 8 bits");
    const double scale = (function.greatest - function.least) / 256;
    return make_grid(scale, lowest(dtype).to_dim() - static_cast<int64_t>(function.least / scale), dtype);
  }
  if (std::find(std::begin(kKeepGrid), std::end(kKeepGrid), name) == std::end(kKeepGrid)) return std::nullopt;
  return grid_of(x);
}

Operand dequantized(const Operand& operand) {
  if (operand.kind() == Operand::Kind::kQuantized) return dequantize(operand.quantized());
  if (operand.kind() != Operand::Kind::kList) return operand;
  Operands items;
  for (const Operand& item : operand.items()) items.push_back(dequantized(item));
  return items;
}

Operand requantized(const Operand& result, const Quantized& x, const Grid& grid) {
  if (result.kind() == Operand::Kind::kList) {
    Operands items;
    for (const Operand& item : result.items()) items.push_back(requantized(item, x, grid));
    return items;
  }
  if (result.kind() != Operand::Kind::kValue || !is_floating(result.value().dtype())) return result;
  if (result.value() == dequantize(x)) return x;
  if (result.value().is_sequence()) refuse("the number of quantized tensors in a list must be known at export");
  if (x.axis) refuse("the operator is only supported on tensors that are quantized per tensor");
  return quantize(result.value(), grid);
}

}  // namespace

std::optional<Operand> run_on_quantized(std::string_view name, const Operands& operands,
                                        FunctionRef<Operand(Operands)> run) {
  const Quantized* x = first_quantized(operands);
  const std::optional<Grid> grid = x != nullptr ? result_grid(name, *x) : std::nullopt;
  if (!grid) return std::nullopt;
  return requantized(run(dequantized(operands).items()), *x, *grid);
}

}  // namespace pt2onnx::lower
