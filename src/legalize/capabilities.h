#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/op_kind.h"
#include "legalize/legalize.h"
#include "onnx/schemas.h"

namespace pt2onnx {

/// The operator as which an opset writes `op`: some had other names once.
Op spelling(Op op, int opset);

enum class Availability : uint8_t { kAvailable, kAvoided, kTooNew, kNoKernel };

/// Which operators and dtypes a target can take.
class Capabilities {
 public:
  explicit Capabilities(Target target) : target_(std::move(target)) {}

  int opset() const { return target_.opset; }
  bool needs_onnxruntime_kernels() const { return target_.onnxruntime_kernels; }

  Availability availability(Op op) const { return entry(op).availability; }
  bool has(Op op) const { return availability(op) == Availability::kAvailable; }
  /// The operator's signature in the target, less the dtypes that lack a needed kernel. The opset must have it.
  const OnnxSchema& signature(Op op) const { return entry(op).signature; }
  /// Whether the operator's first input, or its first output, may have this dtype.
  bool takes(Op op, DType dtype) const;
  bool gives(Op op, DType dtype) const;

 private:
  struct Entry {
    Availability availability = Availability::kAvailable;
    OnnxSchema signature = {};
  };

  const Entry& entry(Op op) const;
  Entry look_up(Op op) const;

  Target target_;
  mutable std::array<std::optional<Entry>, kOpCount> entries_;  // Filled on demand: schemas are slow to load.
};

bool allows(const OnnxSchema::Parameter& parameter, DType dtype);

}  // namespace pt2onnx
