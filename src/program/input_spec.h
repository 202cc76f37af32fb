#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/dtype.h"

namespace pt2onnx {

/// What the user says about one input: `NAME` or `NAME:DTYPE[DIMS]`.
struct InputSpec {
  /// A number, or the name of a dynamic axis.
  struct Axis {
    int64_t size = 0;
    std::string name = {};
  };

  std::string name;                 // Empty keeps the model's own.
  std::optional<DType> dtype = {};  // The axes count only if this is set.
  std::vector<Axis> axes = {};
};

/// Throws `kBadArgument`.
InputSpec parse_input_spec(std::string_view text);

}  // namespace pt2onnx
