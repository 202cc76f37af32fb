#pragma once

#include "support/function_ref.h"

namespace pt2onnx::inline support {

/// Runs `work`. An assertion of the standard library that fails in it, such as the check of an index, throws
/// `kInternalError` from here instead of ending the process. The frames between are abandoned, not unwound, so their
/// memory is lost, and none of them may own a thread or an unfinished file: whoever does calls this again.
void contained(FunctionRef<void()> work);

}  // namespace pt2onnx::inline support
