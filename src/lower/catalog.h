#pragma once

#include <string>
#include <vector>

namespace pt2onnx::lower {

struct CatalogEntry {
  std::string name;   // Such as `aten::add.Tensor`.
  std::string limit;  // What the lowering refuses, if it says.
};

/// The operators that have a lowering, sorted by name. Their in-place, `out=` and `_copy` forms are not listed.
std::vector<CatalogEntry> supported_operators();

}  // namespace pt2onnx::lower
