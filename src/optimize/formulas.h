#pragma once

// Reading a formula back from nodes, whichever way round and in whichever order it was written.

#include <optional>

#include "graph/graph.h"

namespace pt2onnx::optimize {

/// A number times some tensors.
struct Product {
  double coefficient = 1;
  Values factors = {};
};

/// Takes apart multiplications, divisions by numbers and small whole powers, but not values that have other users.
Product as_product(Value value);
/// Whether the factors are exactly these, in any order, and the coefficient is this one.
bool is_product_of(Value value, double coefficient, const Values& factors);

/// The number, if the value is a constant of one element that cannot add axes to `like`.
std::optional<double> scalar_beside(Value value, Value like);

struct Shifted {
  Value tensor;
  double number = 0;
};

/// The tensor and the number that `value` is the sum of.
std::optional<Shifted> as_shifted(Value value);

/// Whether a constant of a model stands for this number. People write seven digits or more of an irrational one.
bool is_close(double written, double number);

}  // namespace pt2onnx::optimize
