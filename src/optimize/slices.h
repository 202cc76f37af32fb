#pragma once

#include <optional>

#include "graph/graph.h"

namespace pt2onnx::optimize {

/// Neighbouring elements along one axis of a tensor, at places known at export time.
struct Window {
  Value source;
  int64_t axis = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

/// The window that a result of Slice or Split is, if the axis has a static size.
std::optional<Window> as_window(Value value);

/// Replaces the Slices that share out one axis of a tensor between them by one Split.
void split_instead_of_slicing();

}  // namespace pt2onnx::optimize
