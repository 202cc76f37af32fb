#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/dtype.h"

namespace pt2onnx::inline program {

/// What the user says about one input: `NAME` or `NAME:DTYPE[DIMS]`.
struct InputSpec {
  /// A number, or the name of a dynamic axis.
  struct Axis {
    static constexpr int64_t kAnySize = -1;  // Dynamic, with a name of its own to come.

    int64_t size = 0;
    std::string name = {};
  };

  std::string name;                 // Empty keeps the model's own.
  std::optional<DType> dtype = {};  // The axes count only if this is set, or left out.
  std::vector<Axis> axes = {};
  bool leaves_out_dtype = false;
  /// A person wrote it, so the name of one of the model's inputs means that input. Other specs go by position alone.
  bool is_typed = false;
};

/// Also reads shapes as other converters spell them, and several that commas separate. Throws `kBadArgument`.
std::vector<InputSpec> parse_input_specs(std::string_view text);

/// By PyTorch's name, or by another in common use, such as `fp16`.
std::optional<DType> dtype_as_typed(std::string_view text);

}  // namespace pt2onnx::inline program
