#pragma once

// Names for a program's flattened inputs and outputs, from the trees that torch.export saves as JSON text.

#include <string>
#include <string_view>
#include <vector>

namespace pt2onnx {

/// A name for each leaf: its path from the first dict key on, such as `rest_0`. Empty outside any dict.
std::vector<std::string> name_output_leaves(std::string_view out_spec);
/// For each leaf, the parameter that it is. Empty if it is only a part of one, or if the names do not fit the tree.
std::vector<std::string> name_input_leaves(std::string_view in_spec, const std::vector<std::string>& parameters);

}  // namespace pt2onnx
