#pragma once

#include <onnx/defs/schema.h>

namespace pt2onnx::onnx_format {

/// libonnx's schemas for the default domain. Each is built when first asked for, since building all of them takes
/// longer than most conversions. Safe in threads.
const onnx::ISchemaRegistry& schema_registry();

}  // namespace pt2onnx::onnx_format
