#pragma once

// Lowerings that turn a whole call into one node.

#include "pt2onnx/custom.h"

namespace pt2onnx::hooks {

/// Tensors and run-time numbers become its inputs, and constant arguments attributes under their names.
custom::Fragment single_node(const std::string& type, const custom::Call& call, size_t result_count);
custom::Fragment aten_node(const custom::Call& call, size_t result_count);
/// From `mylib::op=domain::Type`. Throws `kBadArgument`.
custom::Lowering parse_operator_mapping(const std::string& text);

}  // namespace pt2onnx::hooks
