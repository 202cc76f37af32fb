// RNN, GRU and LSTM layers and their cells.

#include <algorithm>
#include <string>

#include "graph/control.h"
#include "graph/graph.h"
#include "lower/nn/layers.h"
#include "lower/nn/nn.h"
#include "lower/nn/packed_sequences.h"

namespace pt2onnx {
namespace {

enum class Cell : uint8_t { kTanh, kRelu, kGru, kLstm };

/// The parameters of one direction of one layer.
struct Weights {
  Value input;
  Value hidden;
  OptionalValue input_bias = {};
  OptionalValue hidden_bias = {};
  OptionalValue projection = {};
};

/// `x` is `[time, batch, features]`. Each state, hidden and then an LSTM's cell, is `[directions, batch, size]`.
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

Value onnx_bias(const Weights& w, Cell cell) {
  const auto part = [&](const OptionalValue& bias) {
    return bias ? reorder_gates(*bias, cell) : zeros({w.input.size(0)}, w.input.dtype());
  };
  return concat({part(w.input_bias), part(w.hidden_bias)}, 0);
}

bool is_zero(Value x) {
  for (const Op op : {Op::kSlice, Op::kExpand}) {
    if (const Node* node = producer(x, op)) return is_zero(node->input(0));
  }
  if (x.constant() == nullptr) return false;
  const std::vector<double> elements = x.constant()->doubles();
  return std::all_of(elements.begin(), elements.end(), [](double element) { return element == 0; });
}

// ONNX starts from zeros when it is given no state.
Value initial(Value state) { return is_zero(state) ? Value() : state; }

// Gives x as [time, directions, batch, size].
Sequence onnx_layer(Cell cell, const Sequence& in, const std::vector<Weights>& directions, Value lengths) {
  Values inputs;
  Values hiddens;
  Values biases;
  for (const Weights& w : directions) {
    inputs.push_back(reorder_gates(w.input, cell));
    hiddens.push_back(reorder_gates(w.hidden, cell));
    if (w.input_bias || w.hidden_bias) biases.push_back(onnx_bias(w, cell));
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

// ONNX's LSTM has no projection, so this is a loop. It gives the outputs, then the last hidden and cell states.
Values projected_lstm(Value x, const Values& states, const Weights& w, Value lengths, bool backwards) {
  const Dim steps = x.size(0);
  const Value driven = linear(x, w.input, w.input_bias);
  const Values out = loop(steps, {}, states, [&](Dim step, const Values& state) {
    const Dim time = backwards ? steps - 1 - step : step;
    const Value sums = select(driven, 0, time) + linear(state[0], w.hidden, w.hidden_bias);
    const Values gates = split(sums, 1, Shape(4, w.projection->size(1)));
    const Value c = op::Sigmoid(gates[1]) * state[1] + op::Sigmoid(gates[0]) * op::Tanh(gates[2]);
    Values next = {linear(op::Sigmoid(gates[3]) * op::Tanh(c), *w.projection, {}), c};
    for (size_t i = 0; i < next.size(); ++i) {
      if (lengths) next[i] = where(unsqueeze(lengths, {1}) > time, next[i], state[i]);
      next[i] = assume_shape(next[i], state[i].shape());
    }
    return LoopStep{.carried = next, .scanned = {next[0]}};
  });
  const Value y = assume_shape(out[2], join({steps}, states[0].shape()));
  return {backwards ? flip(y, {0}) : y, out[0], out[1]};
}

Sequence projected_layer(const Sequence& in, const std::vector<Weights>& directions, Value lengths) {
  std::vector<Values> results(3);
  for (size_t d = 0; d < directions.size(); ++d) {
    const Values states = {select(in.states[0], 0, d), select(in.states[1], 0, d)};
    const Values out = projected_lstm(in.x, states, directions[d], lengths, d == 1);
    for (size_t i = 0; i < out.size(); ++i) results[i].push_back(out[i]);
  }
  return {stack(results[0], 1), {stack(results[1], 0), stack(results[2], 0)}};
}

Value join_directions(Value y) {
  if (y.size(1) == 1) return squeeze(y, {1});
  return reshape(swap_axes(y, 1, 2), {y.size(0), y.size(2), y.size(1) * y.size(3)});
}

struct Network {
  Cell cell;
  Values parameters;
  bool has_biases;
  int64_t layers;
  double dropout;
  int64_t directions;

  std::vector<Weights> weights_of(int64_t layer) const {
    const int64_t plain = has_biases ? 4 : 2;
    const int64_t each = std::ssize(parameters) / (layers * directions);
    require(each == plain || (each == plain + 1 && cell == Cell::kLstm),
            "the network has the wrong number of parameters");
    std::vector<Weights> all;
    for (int64_t d = 0; d < directions; ++d) {
      const auto own = parameters.begin() + (layer * directions + d) * each;
      all.push_back(has_biases ? Weights{own[0], own[1], own[2], own[3]} : Weights{own[0], own[1]});
      if (each > plain) all.back().projection = own[plain];
    }
    return all;
  }

  // The outputs, then the last states.
  Values run(Value x, const Values& states, Value lengths) const {
    require(x.rank() == 3 && layers > 0, "cannot run {} recurrent layers on an input of shape {}", layers, x.shape());
    require(states.size() == (cell == Cell::kLstm ? 2U : 1U), "the network has the wrong number of initial states");
    std::vector<Values> last(states.size());
    for (int64_t layer = 0; layer < layers; ++layer) {
      Sequence in{layer > 0 && dropout > 0 ? call("dropout", {x, dropout, true}).value() : x, {}};
      for (const Value state : states)
        in.states.push_back(slice(state, 0, layer * directions, (layer + 1) * directions));
      const std::vector<Weights> weights = weights_of(layer);
      const Sequence out =
          weights[0].projection ? projected_layer(in, weights, lengths) : onnx_layer(cell, in, weights, lengths);
      x = join_directions(out.x);
      for (size_t i = 0; i < last.size(); ++i) last[i].push_back(out.states[i]);
    }
    Values results = {x};
    for (const Values& parts : last) results.push_back(concat(parts, 0));
    return results;
  }
};

Values as_states(Value state) { return {state}; }
Values as_states(const Values& states) { return states; }

template <Cell kCell, typename State>
Values padded(Value x, State state, const Values& parameters, bool has_biases, int64_t layers, double dropout,
              bool train, bool bidirectional, bool batch_first) {
  const Network network{kCell, parameters, has_biases, layers, train ? dropout : 0, bidirectional ? 2 : 1};
  Values results = network.run(batch_first ? swap_axes(x, 0, 1) : x, as_states(state), {});
  if (batch_first) results[0] = swap_axes(results[0], 0, 1);
  return results;
}

template <Cell kCell, typename State>
Values packed(Value data, Value batch_sizes, State state, const Values& parameters, bool has_biases, int64_t layers,
              double dropout, bool train, bool bidirectional) {
  const Network network{kCell, parameters, has_biases, layers, train ? dropout : 0, bidirectional ? 2 : 1};
  const Values states = as_states(state);
  const Packing packing(batch_sizes, states.at(0).size(1));
  Values results = network.run(packing.unpack(data, 0), states, packing.lengths());
  results[0] = assume_shape(packing.pack(results[0]), {data.size(0), results[0].size(2)});
  return results;
}

template <Cell kCell, typename State>
State step(Value x, State state, Value input, Value hidden, OptionalValue input_bias, OptionalValue hidden_bias) {
  Sequence in{unsqueeze(x, {0}), as_states(state)};
  require(in.states.size() == (kCell == Cell::kLstm ? 2U : 1U), "the cell has the wrong number of states");
  for (Value& part : in.states) part = unsqueeze(part, {0});
  Values next = onnx_layer(kCell, in, {{input, hidden, input_bias, hidden_bias}}, {}).states;
  for (Value& part : next) part = squeeze(part, {0});
  if constexpr (kCell == Cell::kLstm) {
    return next;
  } else {
    return next[0];
  }
}

template <Cell kCell, typename State>
void register_cell(Registry& r, const std::string& name) {
  r.add(name + ".input", &padded<kCell, State>);
  r.add(name + ".data", &packed<kCell, State>);
  r.add(name + "_cell", &step<kCell, State>);
}

}  // namespace

void register_recurrent(Registry& r) {
  register_cell<Cell::kTanh, Value>(r, "rnn_tanh");
  register_cell<Cell::kRelu, Value>(r, "rnn_relu");
  register_cell<Cell::kGru, Value>(r, "gru");
  register_cell<Cell::kLstm, Values>(r, "lstm");
}

}  // namespace pt2onnx
