#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/value.h"

namespace pt2onnx::lower {

enum class Cell : uint8_t { kTanh, kRelu, kGru, kLstm };

/// A linear map inside a cell, which gives all gates at once.
struct Gates {
  Value weight = {};
  std::optional<Value> bias = {};
  /// If set, it stands in for the weight and the bias.
  std::function<Value(Value)> custom = {};

  Value operator()(Value x) const;
};

/// The parameters of one direction of one layer.
struct CellWeights {
  Gates input;
  Gates hidden;
  std::optional<Value> projection = {};
};

/// A stack of recurrent layers. Its states are the hidden one and then an LSTM's cell, each
/// `[layers * directions, batch, size]`.
struct RecurrentNetwork {
  Cell cell;
  std::vector<CellWeights> weights;  // By layer, then by direction.
  bool is_bidirectional = false;
  double dropout = 0;

  /// These give the outputs, then the last states.
  Values run_padded(Value x, const Values& states, bool batch_first) const;
  Values run_packed(Value data, Value batch_sizes, const Values& states) const;
};

/// The next states of one cell, each `[batch, size]`.
Values step_cell(Cell cell, const CellWeights& weights, Value x, const Values& states);

}  // namespace pt2onnx::lower
