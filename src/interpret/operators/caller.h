#pragma once

#include <map>
#include <optional>
#include <string>

#include "interpret/interpret.h"
#include "interpret/operators/binding.h"
#include "interpret/operators/recorded.h"

namespace pt2onnx::interpret {

/// Carries out calls of operators: built-in ones on numbers and containers, and those that have lowerings.
class OperatorCaller {
 public:
  /// `script_version` is that of a TorchScript archive.
  OperatorCaller(OperatorHooks* hooks, std::optional<int64_t> script_version)
      : hooks_(hooks), script_version_(script_version) {}

  Item operator()(Call call);
  /// Adds to `uses`, and throws if the operator is not supported.
  void count(const std::string& name, bool is_supported);

  RecordedSizes sizes;
  std::map<std::string, OperatorUse> uses;
  std::optional<DType> autocast_dtype;
  bool truncates_ranges = false;  // As PyTorch did before 2.14.

 private:
  Item call_with_schema(const Call& call);
  Item call_without_schema(const Call& call);
  lower::Operand lower(const BoundCall& bound, const Call& call);
  lower::Operand conform(const lower::Operand& result, const Call& call, size_t& position);
  bool is_hooked(const std::string& name, const std::string& overload, bool has_lowering) const;
  std::vector<ValueType> recorded_types(const Call& call) const;

  OperatorHooks* hooks_;
  std::optional<int64_t> script_version_;
  bool is_misrecorded_ = false;
};

}  // namespace pt2onnx::interpret
