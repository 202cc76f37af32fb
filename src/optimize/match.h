#pragma once

// The questions that patterns ask about values, and the ways in which they build new ones.

#include <array>
#include <optional>
#include <unordered_map>

#include "graph/graph.h"

namespace pt2onnx::optimize {

inline bool is_elementwise(Op op) { return has_trait(op, Trait::kElementwise); }
inline bool is_reshaping(Op op) { return has_trait(op, Trait::kReshaping); }
inline bool is_rearranging(Op op) { return is_reshaping(op) || op == Op::kTranspose; }

bool has_one_use(Value value);
/// The node that computes `value`, if it is an `op` and the value has no other user.
Node* sole_producer(Value value, Op op);

struct OperandPair {
  Value first;
  Value second;
};

/// The two operands of a commutative operator, either way round.
std::array<OperandPair, 2> both_orders(const Node& node);

/// The constant, unless it is a weight that has to be written as it is.
const Constant* foldable(Value value);
/// The number that every element is known to be, exactly.
std::optional<double> uniform_number(Value value);
bool is_all(Value value, double number);

/// Whether the shape can broadcast against `whole` without changing it.
bool broadcasts_into(const Shape& part, const Shape& whole);
/// Whether the sizes can be computed without the node's own results.
bool is_known_before(const Shape& sizes, const Node& node);

/// The same operator on other inputs, for one with a single output.
Value reapply(const Node& node, Values inputs);
Value reapply_to(const Node& node, size_t index, Value input);
Value reapply_with(const Node& node, Values inputs, AttributeName<> attribute, int64_t value);

/// Puts each value in the place of its node's only result.
void replace_results(const std::unordered_map<const Node*, Value>& replacements);

}  // namespace pt2onnx::optimize
