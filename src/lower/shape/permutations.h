#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

/// `torch.movedim`: each axis of `from` goes to its place in `to`, and the others keep their order.
Value move_axes(Value x, const Ints& from, const Ints& to);

}  // namespace pt2onnx::lower
