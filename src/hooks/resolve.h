#pragma once

#include "hooks/hooks.h"
#include "pt2onnx/pt2onnx.h"

namespace pt2onnx::hooks {

/// Gathers the lowerings from all sources, and the versions of their domains. Throws `kBadArgument` or `kBadFile`.
CustomOptions resolve_custom(const ConvertOptions& options, std::map<std::string, int>& domain_versions);

}  // namespace pt2onnx::hooks
