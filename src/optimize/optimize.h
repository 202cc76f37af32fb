#pragma once

#include "target/profile.h"

namespace pt2onnx::optimize {

/// Makes the graph of `Builder::current()` cheaper. It runs before `Builder::expand_sizes` and the legaliser.
/// Operators are only fused into ones that the profile has.
void optimize(const Profile& profile);

/// Cleans up after the legaliser. It brings in only operators that every opset has, but they may be avoided ones.
void tidy();

}  // namespace pt2onnx::optimize
