#pragma once

// The families of inference rules, and what they share. A family returns nothing for another's operator.

#include <vector>

#include "graph/graph.h"

namespace pt2onnx::inline graph::infer {

using Types = std::vector<ValueType>;

Types arithmetic(Node& node);
Types movement(Node& node);
Types layer(Node& node);
Types sequence_or_control(Node& node);

/// Normalises the node's `axis` attribute, and returns it.
int64_t axis_of(Node& node, int64_t rank);
/// Normalises a constant input of axes, or supplies `otherwise` for an absent one, and returns them.
Ints axes_of(Node& node, size_t input, int64_t rank, const Ints& otherwise);
/// The elements of an integer input of static shape, with `Dim::unknown()` for those that are not known.
Shape elements_of(Value integers);
/// Checks that the inputs from `first` on, up to `count` of them, share a dtype.
void check_same_dtype(const Node& node, size_t first = 0, size_t count = SIZE_MAX);
/// Of two sizes that must be equal, the one that says more.
Dim merge_equal(Dim a, Dim b);

}  // namespace pt2onnx::inline graph::infer
