// RNN, GRU and LSTM layers and their cells: ONNX's operators, or a loop for what those cannot express.

#include "lower/nn/recurrent.h"

#include <algorithm>
#include <string>

#include "graph/control.h"
#include "graph/graph.h"
#include "lower/nn/layers.h"
#include "lower/nn/nn.h"
#include "lower/nn/packed_sequences.h"

namespace pt2onnx::lower {
namespace {

using Directions = std::vector<CellWeights>;

/// What goes into a layer, or comes out. `x` is time-major, and each state is `[directions, batch, size]`.
struct Sequence {
  Value x;
  Values states;
};

// PyTorch stacks its gates as (reset, update, new) and (input, forget, cell, output).
Ints onnx_gate_order(Cell cell) {
  return cell == Cell::kGru ? Ints{1, 0, 2} : cell == Cell::kLstm ? Ints{0, 3, 1, 2} : Ints{0};
}

Value reorder_gates(Value stacked, Cell cell) {
  const Ints order = onnx_gate_order(cell);
  const Dim size = floor_div(stacked.size(0), order.size());
  Values gates;
  for (const int64_t gate : order) gates.push_back(slice(stacked, 0, gate * size, (gate + 1) * size));
  return concat(gates, 0);
}

Value onnx_bias(const Gates& gates, Cell cell) {
  return gates.bias ? reorder_gates(*gates.bias, cell) : zeros({gates.weight.size(0)}, gates.weight.dtype());
}

bool is_zero(Value x) {
  while (producer(x, Op::kSlice) != nullptr || producer(x, Op::kExpand) != nullptr) x = x.node().input(0);
  if (x.constant() == nullptr) return false;
  const std::vector<double> elements = x.constant()->doubles();
  return std::all_of(elements.begin(), elements.end(), [](double element) { return element == 0; });
}

// ONNX starts from zeros when it is given no state.
Value initial(Value state) { return is_zero(state) ? Value() : state; }

Sequence onnx_layer(Cell cell, const Sequence& in, const Directions& directions, Value lengths) {
  Values inputs;
  Values hiddens;
  Values biases;
  for (const CellWeights& w : directions) {
    inputs.push_back(reorder_gates(w.input.weight, cell));
    hiddens.push_back(reorder_gates(w.hidden.weight, cell));
    if (w.input.bias || w.hidden.bias)
      biases.push_back(concat({onnx_bias(w.input, cell), onnx_bias(w.hidden, cell)}, 0));
  }
  const Value w = stack(inputs, 0);
  const Value r = stack(hiddens, 0);
  const Value b = biases.empty() ? Value() : stack(biases, 0);
  const Value h = initial(in.states[0]);
  const int64_t size = r.size(2).value();
  const std::string_view direction = directions.size() == 2 ? "bidirectional" : "forward";
  if (lengths) lengths = cast(lengths, DType::kInt32);
  if (cell == Cell::kLstm) {
    const auto out =
        op::LSTM(in.x, w, r, b, lengths, h, initial(in.states[1]), {}, {.direction = direction, .hidden_size = size});
    return {out.y, {out.y_h, out.y_c}};
  }
  if (cell == Cell::kGru) {
    const auto out =
        op::GRU(in.x, w, r, b, lengths, h, {.direction = direction, .hidden_size = size, .linear_before_reset = 1});
    return {out.y, {out.y_h}};
  }
  const std::vector<std::string> activations(directions.size(), cell == Cell::kRelu ? "Relu" : "Tanh");
  const auto out =
      op::RNN(in.x, w, r, b, lengths, h, {.activations = activations, .direction = direction, .hidden_size = size});
  return {out.y, {out.y_h}};
}

Values split_gates(Value gates, size_t count) {
  return split(gates, -1, Shape(count, floor_div(gates.size(-1), count)));
}

// `driven` is the input's share of the gates.
Values advance(Cell cell, const CellWeights& w, Value driven, const Values& states) {
  const Value recurrent = w.hidden(states[0]);
  if (cell == Cell::kTanh) return {op::Tanh(driven + recurrent)};
  if (cell == Cell::kRelu) return {op::Relu(driven + recurrent)};
  if (cell == Cell::kGru) {
    const Values x = split_gates(driven, 3);
    const Values h = split_gates(recurrent, 3);
    const Value proposal = op::Tanh(x[2] + op::Sigmoid(x[0] + h[0]) * h[2]);
    return {proposal + op::Sigmoid(x[1] + h[1]) * (states[0] - proposal)};
  }
  const Values gates = split_gates(driven + recurrent, 4);
  const Value c = op::Sigmoid(gates[1]) * states[1] + op::Sigmoid(gates[0]) * op::Tanh(gates[2]);
  const Value h = op::Sigmoid(gates[3]) * op::Tanh(c);
  return {w.projection ? linear(h, *w.projection, {}) : h, c};
}

// The last states, then the outputs. Finished sequences are zeros, which widen no range that quantization measures.
Values looped_direction(Cell cell, const CellWeights& w, Value x, const Values& states, Value lengths, bool backwards) {
  const Dim steps = x.size(0);
  const Value driven = w.input(x);
  Values out = loop(steps, {}, states, [&](Dim step, const Values& state) {
    const Dim time = backwards ? steps - 1 - step : step;
    const auto if_running = [&](Value running, const Term& finished) {
      return lengths ? where(unsqueeze(lengths, {1}) > time, running, finished) : running;
    };
    Values next = state;
    next[0] = if_running(state[0], 0);
    next = advance(cell, w, select(driven, 0, time), next);
    for (size_t i = 0; i < next.size(); ++i) next[i] = assume_shape(if_running(next[i], state[i]), state[i].shape());
    return LoopStep{.carried = next, .scanned = {if_running(next[0], 0)}};
  });
  out.back() = assume_shape(out.back(), join({steps}, states[0].shape()));
  if (backwards) out.back() = flip(out.back(), {0});
  return out;
}

Sequence looped_layer(Cell cell, const Sequence& in, const Directions& directions, Value lengths) {
  std::vector<Values> results(in.states.size() + 1);
  for (size_t d = 0; d < directions.size(); ++d) {
    Values states;
    for (const Value state : in.states) states.push_back(select(state, 0, d));
    const Values out = looped_direction(cell, directions[d], in.x, states, lengths, d == 1);
    for (size_t i = 0; i < out.size(); ++i) results[i].push_back(out[i]);
  }
  Sequence out{stack(results.back(), 1), {}};
  for (size_t i = 0; i < in.states.size(); ++i) out.states.push_back(stack(results[i], 0));
  return out;
}

// ONNX's recurrent operators are only implemented for float32 and narrower.
bool has_plain_weights(const CellWeights& w) {
  return !w.projection && !w.input.custom && !w.hidden.custom && w.input.weight.dtype() != DType::kFloat64;
}

// From [time, directions, batch, size].
Value join_directions(Value y) {
  if (y.size(1) == 1) return squeeze(y, {1});
  return reshape(swap_axes(y, 1, 2), {y.size(0), y.size(2), y.size(1) * y.size(3)});
}

void require_states(Cell cell, const Values& states) {
  require(states.size() == (cell == Cell::kLstm ? 2U : 1U), "a recurrent layer has the wrong number of initial states");
}

Values run(const RecurrentNetwork& network, Value x, const Values& states, Value lengths) {
  require(x.rank() == 3, "cannot run a recurrent layer on an input of shape {}", x.shape());
  const int64_t count = network.is_bidirectional ? 2 : 1;
  std::vector<Values> last(states.size());
  for (int64_t first = 0; first + count <= std::ssize(network.weights); first += count) {
    Sequence in{first > 0 && network.dropout > 0 ? call("dropout", {x, network.dropout, true}).value() : x, {}};
    for (const Value state : states) in.states.push_back(slice(state, 0, first, first + count));
    const Directions directions(network.weights.begin() + first, network.weights.begin() + first + count);
    const Sequence out =
        (has_plain_weights(directions[0]) ? onnx_layer : looped_layer)(network.cell, in, directions, lengths);
    x = join_directions(out.x);
    for (size_t i = 0; i < last.size(); ++i) last[i].push_back(out.states[i]);
  }
  Values results = {x};
  for (const Values& parts : last) results.push_back(concat(parts, 0));
  return results;
}

RecurrentNetwork network_of(Cell cell, const Values& parameters, bool has_biases, int64_t layers, double dropout,
                            bool is_bidirectional) {
  require(layers > 0 && layers <= std::ssize(parameters), "a recurrent network has the wrong number of layers");
  const int64_t count = layers * (is_bidirectional ? 2 : 1);
  const int64_t plain = has_biases ? 4 : 2;
  const bool has_projection = cell == Cell::kLstm && std::ssize(parameters) == count * (plain + 1);
  require(has_projection || std::ssize(parameters) == count * plain,
          "a recurrent network has the wrong number of parameters");
  RecurrentNetwork network{cell, {}, is_bidirectional, dropout};
  for (auto own = parameters.begin(); own != parameters.end(); own += has_projection ? plain + 1 : plain) {
    CellWeights w = has_biases ? CellWeights{{own[0], own[2]}, {own[1], own[3]}} : CellWeights{{own[0]}, {own[1]}};
    if (has_projection) w.projection = own[plain];
    network.weights.push_back(w);
  }
  return network;
}

// An LSTM's state is a list, and another's a tensor.
template <Cell kCell>
Values padded(Value x, const Operand& state, const Values& parameters, bool has_biases, int64_t layers, double dropout,
              bool train, bool bidirectional, bool batch_first) {
  return network_of(kCell, parameters, has_biases, layers, train ? dropout : 0, bidirectional)
      .run_padded(x, unpacked<Values>(state), batch_first);
}

template <Cell kCell>
Values packed(Value data, Value batch_sizes, const Operand& state, const Values& parameters, bool has_biases,
              int64_t layers, double dropout, bool train, bool bidirectional) {
  return network_of(kCell, parameters, has_biases, layers, train ? dropout : 0, bidirectional)
      .run_packed(data, batch_sizes, unpacked<Values>(state));
}

template <Cell kCell>
Operand step(Value x, const Operand& state, Value input, Value hidden, OptionalValue input_bias,
             OptionalValue hidden_bias) {
  const Values next = step_cell(kCell, {{input, input_bias}, {hidden, hidden_bias}}, x, unpacked<Values>(state));
  return kCell == Cell::kLstm ? Operand(next) : Operand(next[0]);
}

template <Cell kCell>
void register_cell(Registry& r, const std::string& name) {
  r.add(name + ".input", &padded<kCell>).layout(ResultLayout::kOwn).autocast();
  r.add(name + ".data", &packed<kCell>);
  r.add(name + "_cell", &step<kCell>).autocast();
}

}  // namespace

Value Gates::operator()(Value x) const { return custom ? custom(x) : linear(x, weight, bias); }

Values RecurrentNetwork::run_padded(Value x, const Values& states, bool batch_first) const {
  require_states(cell, states);
  Values results = run(*this, batch_first ? swap_axes(x, 0, 1) : x, states, {});
  if (batch_first) results[0] = swap_axes(results[0], 0, 1);
  return results;
}

Values RecurrentNetwork::run_packed(Value data, Value batch_sizes, const Values& states) const {
  require_states(cell, states);
  const Packing packing(batch_sizes, states[0].size(1));
  Values results = run(*this, packing.unpack(data, 0), states, packing.lengths());
  results[0] = assume_shape(packing.pack(results[0]), {data.size(0), results[0].size(2)});
  return results;
}

Values step_cell(Cell cell, const CellWeights& weights, Value x, const Values& states) {
  require_states(cell, states);
  if (!has_plain_weights(weights)) return advance(cell, weights, weights.input(x), states);
  Sequence in{unsqueeze(x, {0}), states};
  for (Value& state : in.states) state = unsqueeze(state, {0});
  Values next = onnx_layer(cell, in, {weights}, {}).states;
  for (Value& state : next) state = squeeze(state, {0});
  return next;
}

void register_recurrent(Registry& r) {
  register_cell<Cell::kTanh>(r, "rnn_tanh");
  register_cell<Cell::kRelu>(r, "rnn_relu");
  register_cell<Cell::kGru>(r, "gru");
  register_cell<Cell::kLstm>(r, "lstm");
}

}  // namespace pt2onnx::lower
