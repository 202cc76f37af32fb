#pragma once

#include <functional>
#include <vector>

#include "interpret/interpret.h"
#include "pt2onnx/custom.h"

namespace pt2onnx::hooks {

/// A call in the main graph. Its arguments and results are outputs of the model, under their `value` names.
struct WatchedCall {
  custom::Call call;
  custom::Argument result;
  Location location;
  bool is_custom = false;
};

struct CustomOptions {
  std::vector<custom::Lowering> lowerings = {};
  custom::AtenFallback aten_fallback = custom::AtenFallback::kNever;
  /// Asked for the types of a call's results when nothing else tells them. It may give none.
  std::function<std::vector<custom::TensorType>(const custom::Call&)> find_result_types = {};
  /// Asked for the names of an operator's parameters, which TorchScript does not save. It may give none.
  std::function<std::vector<std::string>(const std::string& operator_name)> find_parameter_names = {};
  /// If set, it gains an entry for each call, so that a run of the model can be checked operator by operator.
  std::vector<WatchedCall>* watched = nullptr;

  bool any() const { return !lowerings.empty() || aten_fallback != custom::AtenFallback::kNever || watched; }
};

/// Puts users' lowerings and the ATen fallback ahead of the built-in lowerings.
class CustomHooks final : public interpret::OperatorHooks {
 public:
  CustomHooks(const CustomOptions& options, int opset) : options_(options), opset_(opset) {}

  bool wants(const std::string& name, const std::string& overload, bool has_builtin_lowering) override;
  std::optional<lower::Operand> lower(const interpret::OperatorCall& call) override;

 private:
  const custom::Lowering* find_lowering(const std::string& name, const std::string& overload) const;
  bool falls_back(const std::string& name, const std::string& overload, bool has_builtin_lowering) const;
  interpret::OperatorCall completed(interpret::OperatorCall call) const;
  std::optional<lower::Operand> replace(const interpret::OperatorCall& call) const;
  void watch(const interpret::OperatorCall& call, const std::optional<lower::Operand>& replaced) const;

  const CustomOptions& options_;
  int opset_;
};

}  // namespace pt2onnx::hooks
