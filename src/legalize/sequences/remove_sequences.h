#pragma once

#include "target/capabilities.h"

namespace pt2onnx::legalize {

/// Holds the graph's sequences in plain tensors, if the target cannot take them where they are: it has none before
/// opset 11, and If and Loop carry none before opset 13. Sizes must have been expanded.
void remove_sequences(const Capabilities& target);

}  // namespace pt2onnx::legalize
