#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

/// `sequence[position]`. A piece of a split tensor is cut from that tensor, so that no sequence need be built.
Value sequence_item(Value sequence, Dim position);

}  // namespace pt2onnx::lower
