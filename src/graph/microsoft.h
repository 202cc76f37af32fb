#pragma once

// The operators of the domain com.microsoft, for targets whose profile lists it.

#include "graph/builder.h"

namespace pt2onnx::inline graph {

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

/// Omitted inputs are absent values. No pass looks into the node, so it has to be right for the target and its dtypes
/// as it stands: build it after `optimize`.
inline Values emit_microsoft(std::string type, Values inputs, std::vector<Attribute> attributes,
                             const std::vector<ValueType>& result_types) {
  return Builder::current().emit_custom(std::string(kMicrosoftDomain), std::move(type), std::move(inputs),
                                        std::move(attributes), result_types);
}

}  // namespace pt2onnx::inline graph
