// The layers of `optimize_for_mobile`. A packed layer is the list of what it was packed from, as PyTorch pickles it.

#include "lower/nn/layers.h"
#include "lower/nn/nn.h"

namespace pt2onnx::lower {
namespace {

template <typename... Field>
Operands pack_layer(const Field&... fields) {
  return {fields...};
}

/// The weight, the bias, the layer's settings, and two bounds for its result.
const Operands& layer_fields(const Operand& packed, size_t count) {
  require(packed.items().size() == count, "a packed layer has {} fields instead of {}", packed.items().size(), count);
  return packed.items();
}

Value within_bounds(const Operand& y, const Operands& fields) {
  const Operand &low = fields[fields.size() - 2], &high = fields.back();
  if (high.is_none() && low.is_none()) return y.value();
  if (high.is_none() && low.scalar().is(0)) return op::Relu(y.value());
  return call("clamp", {y, low, high}).value();
}

Value run_packed_linear(Value x, const Operand& packed) {
  const Operands& f = layer_fields(packed, 4);
  return within_bounds(call("linear", {x, f[0], f[1]}), f);
}

Value run_packed_conv(Value x, const Operand& packed) {
  const Operands& f = layer_fields(packed, 8);
  return within_bounds(call("conv2d", {x, f[0], f[1], f[2], f[3], f[4], f[5]}), f);
}

Value run_packed_conv_transpose(Value x, const Operand& packed) {
  const Operands& f = layer_fields(packed, 9);
  return within_bounds(call("conv_transpose2d.input", {x, f[0], f[1], f[2], f[3], f[4], f[6], f[5]}), f);
}

}  // namespace

void register_prepacked(Registry& r) {
  using O = Operand;
  r.add("prepacked::linear_clamp_prepack", &pack_layer<O, O, O, O>);
  r.add("prepacked::conv2d_clamp_prepack", &pack_layer<O, O, O, O, O, O, O, O>);
  r.add("prepacked::conv2d_transpose_clamp_prepack", &pack_layer<O, O, O, O, O, O, O, O, O>);
  r.add("prepacked::linear_clamp_run", run_packed_linear);
  r.add("prepacked::conv2d_clamp_run", run_packed_conv);
  r.add("prepacked::conv2d_transpose_clamp_run", run_packed_conv_transpose);
}

}  // namespace pt2onnx::lower
