#pragma once

// Names for a program's flattened inputs and outputs, from the trees that torch.export saves as JSON text.

#include <string>
#include <string_view>
#include <vector>

namespace pt2onnx::read {

/// A name for each leaf: its path from the first dict key on, such as `rest_0`. Empty outside any dict.
std::vector<std::string> name_output_leaves(std::string_view out_spec);

struct InputLeaf {
  std::string name;               // The parameter that it is. Empty if it is only a part of one.
  std::vector<std::string> path;  // Its parameter, and the keys and positions within that.
};

std::vector<InputLeaf> input_leaves(std::string_view in_spec, const std::vector<std::string>& parameters);
/// The position of the leaf that a guard's path names, or SIZE_MAX.
size_t find_leaf(const std::vector<InputLeaf>& leaves, std::vector<std::string> path);

}  // namespace pt2onnx::read
