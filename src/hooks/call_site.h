#pragma once

#include <map>
#include <string>

#include "interpret/interpret.h"
#include "pt2onnx/custom.h"

namespace pt2onnx::hooks {

inline constexpr Code kBadLowering{"bad-custom-lowering"};

/// An operator call in the public API's terms, where values and dynamic sizes go by name, and the way back.
class CallSite {
 public:
  /// Each value's name starts with `prefix`.
  CallSite(const interpret::OperatorCall& call, int opset, std::string prefix = {});

  const custom::Call& call() const { return call_; }
  custom::Argument describe(const lower::Operand& operand, const std::string& label);
  /// The tensor that an argument's `value` stands for. Absent if no argument has that name.
  Value value_named(const std::string& name) const;
  ValueType resolve(const custom::TensorType& type) const;

 private:
  custom::TensorType describe(const ValueType& type);
  void describe_number(const Scalar& number, custom::Argument& argument);

  std::string prefix_;
  custom::Call call_;
  std::map<std::string, lower::Operand> operands_;
  std::map<std::string, Dim> sizes_;
};

DType dtype_for_lowering(const std::string& name);

}  // namespace pt2onnx::hooks
