#pragma once

#include <string>
#include <vector>

namespace pt2onnx::cli {

/// Becomes `python -m pt2onnx ARGUMENTS`, with the Python that this command was installed beside, or else the one on
/// the PATH. It returns only if there is none.
void hand_over_to_python(const std::string& invoked_as, const std::vector<std::string>& arguments);

}  // namespace pt2onnx::cli
