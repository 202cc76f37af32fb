// Dynamic quantization: integer weights, and float inputs that are quantized by their own range at each use.

#include "lower/nn/layers.h"
#include "lower/nn/recurrent.h"
#include "lower/quantized/packed.h"
#include "lower/quantized/quantized.h"
#include "lower/quantized/tensors.h"

namespace pt2onnx::lower {
namespace {

// ONNX's DynamicQuantizeLinear cannot leave the top bit unused, as PyTorch's layers do.
Quantized quantize_input(Value x, bool reduce_range) {
  return call_quantized("quantize_per_tensor_dynamic", {x, DType::kQUInt8, reduce_range});
}

Value linear_fp16(Value x, const Operand& packed) {
  constexpr double kGreatestHalf = 65504;
  const PackedLinear layer(packed);
  const Value saturated = minimum(maximum(layer.weight.value(), -kGreatestHalf), kGreatestHalf);
  return linear(x, cast(cast(saturated, DType::kFloat16), DType::kFloat32), layer.bias);
}

Value linear_int8(Value input, const Operand& packed, bool reduce_range) {
  const PackedLinear layer(packed);
  const Quantized& weight = layer.weight.quantized();
  const Quantized x = quantize_input(input, reduce_range);
  const Value sums = op::MatMulInteger(x.integers, swap_axes(weight.integers, 0, 1), x.zero_point, weight.zero_point);
  const Value y = cast(sums, DType::kFloat32) * (x.scale * weight.scale);
  return layer.bias ? y + *layer.bias : y;
}

Gates gates_of(const Operand& packed, bool reduce_range) {
  const bool is_int8 = PackedLinear(packed).weight.kind() == Operand::Kind::kQuantized;
  return {.custom = [=](Value x) { return is_int8 ? linear_int8(x, packed, reduce_range) : linear_fp16(x, packed); }};
}

// A cell's packed weights are (kind, tensors, floats, [reduce_range], [input's linear, hidden state's linear]).
Operands pack_cell(const Operand& input, const Operand& hidden, const Ints& flags) {
  return {flags.empty() ? "quantized_fp16" : "quantized_dynamic", Operands(), Operands(), flags,
          Operands{input, hidden}};
}

CellWeights unpack_cell(const Operand& packed) {
  const Operands& fields = packed.items();
  if (fields.size() != 5 || fields[4].items().size() != 2) refuse("the recurrent layer is not dynamically quantized");
  const bool reduce_range = !fields[3].items().empty() && fields[3].items()[0].scalar().to_bool();
  return {gates_of(fields[4].items()[0], reduce_range), gates_of(fields[4].items()[1], reduce_range)};
}

RecurrentNetwork network_of(Cell cell, const Operand& cells, int64_t layers, double dropout, bool is_bidirectional) {
  RecurrentNetwork network{cell, {}, is_bidirectional, dropout};
  for (const Operand& packed : cells.items()) network.weights.push_back(unpack_cell(packed));
  require(layers > 0 && std::ssize(network.weights) == layers * (is_bidirectional ? 2 : 1),
          "a recurrent network has the wrong number of parameters");
  return network;
}

// An LSTM's further arguments repeat what its packed weights say.
template <Cell kCell, typename... Repeated>
Values padded(Value x, const Operand& state, const Operand& cells, Ignored /*has_biases*/, int64_t layers,
              double dropout, bool train, bool bidirectional, bool batch_first, Repeated... /*unused*/) {
  return network_of(kCell, cells, layers, train ? dropout : 0, bidirectional)
      .run_padded(x, unpacked<Values>(state), batch_first);
}

template <Cell kCell, typename... Repeated>
Values packed(Value data, Value batch_sizes, const Operand& state, const Operand& cells, Ignored /*has_biases*/,
              int64_t layers, double dropout, bool train, bool bidirectional, Repeated... /*unused*/) {
  return network_of(kCell, cells, layers, train ? dropout : 0, bidirectional)
      .run_packed(data, batch_sizes, unpacked<Values>(state));
}

// The packed weights hold the biases.
template <Cell kCell>
Operand step(Value x, const Operand& state, const Operand& input, const Operand& hidden, Ignored /*input_bias*/,
             Ignored /*hidden_bias*/) {
  const Values next = step_cell(kCell, {gates_of(input, false), gates_of(hidden, false)}, x, unpacked<Values>(state));
  return kCell == Cell::kLstm ? Operand(next) : Operand(next[0]);
}

}  // namespace

void register_dynamic_quantization(Registry& r) {
  r.add("quantized::linear_dynamic", linear_int8);
  r.add("quantized::linear_dynamic_fp16", linear_fp16);
  r.add("quantized::linear_relu_dynamic", [](Value x, const Operand& weights, bool reduce_range) {
    return op::Relu(linear_int8(x, weights, reduce_range));
  });
  r.add("quantized::linear_relu_dynamic_fp16",
        [](Value x, const Operand& weights) { return op::Relu(linear_fp16(x, weights)); });
  r.add("quantized::make_quantized_cell_params_dynamic",
        [](const Operand& input, const Operand& hidden, Ignored /*input_bias*/, Ignored /*hidden_bias*/,
           bool reduce_range) { return pack_cell(input, hidden, {reduce_range ? 1 : 0}); });
  r.add("quantized::make_quantized_cell_params_fp16",
        [](const Operand& input, const Operand& hidden) { return pack_cell(input, hidden, {}); });
  r.add("quantized_lstm.input", &padded<Cell::kLstm, Ignored, Ignored>);
  r.add("quantized_lstm.data", &packed<Cell::kLstm, Ignored, Ignored>);
  r.add("quantized_gru.input", &padded<Cell::kGru>);
  r.add("quantized_gru.data", &packed<Cell::kGru>);
  r.add("quantized::quantized_lstm_cell_dynamic", &step<Cell::kLstm>);
  r.add("quantized::quantized_gru_cell_dynamic", &step<Cell::kGru>);
  r.add("quantized::quantized_rnn_relu_cell_dynamic", &step<Cell::kRelu>);
  r.add("quantized::quantized_rnn_tanh_cell_dynamic", &step<Cell::kTanh>);
}

}  // namespace pt2onnx::lower
