#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/op_kind.h"
#include "onnx/schemas.h"
#include "target/profile.h"

namespace pt2onnx::inline target {

/// The operator as which an opset writes `op`: some had other names once.
Op spelling(Op op, int opset);

enum class Availability : uint8_t { kAvailable, kAvoided, kTooNew, kNoKernel };

/// Which operators and dtypes a profile allows.
class Capabilities {
 public:
  explicit Capabilities(Profile profile) : profile_(std::move(profile)) {}

  const Profile& profile() const { return profile_; }
  std::string_view name() const { return profile_.name; }
  int opset() const { return profile_.opset; }
  bool has(Quirk quirk) const { return profile_.quirks.contains(quirk); }

  Availability availability(Op op) const { return entry(op).availability; }
  bool has(Op op) const { return availability(op) == Availability::kAvailable; }
  /// The form of its operator that the target lacks, if the node has one.
  const OperatorForm* lacking_form(const Node& node) const;
  /// Whether the opset has the operator, even if it is then to be decomposed.
  bool defines(Op op) const { return availability(op) != Availability::kTooNew; }
  /// The operator's signature in the target, less the dtypes that lack a needed kernel. The opset must have it.
  const onnx_format::OnnxSchema& signature(Op op) const { return entry(op).signature; }
  /// Whether the operator's first input, or its first output, may have this dtype.
  bool takes(Op op, DType dtype) const;
  bool gives(Op op, DType dtype) const;

 private:
  struct Entry {
    Availability availability = Availability::kAvailable;
    onnx_format::OnnxSchema signature = {};
    std::vector<size_t> lacking_forms = {};  // Positions in the profile's list.
  };

  const Entry& entry(Op op) const;
  Entry look_up(Op op) const;

  Profile profile_;
  mutable std::array<std::optional<Entry>, kOpCount> entries_;  // Filled on demand: schemas are slow to load.
};

bool allows(const onnx_format::OnnxSchema::Parameter& parameter, DType dtype);

}  // namespace pt2onnx::inline target
