#pragma once

#include <utility>

namespace pt2onnx::inline support {

/// Gives a variable another value until the end of a scope.
template <typename T>
class Temporarily {
 public:
  Temporarily(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, std::move(value))) {}
  ~Temporarily() { variable_ = std::move(outer_); }
  Temporarily(const Temporarily&) = delete;
  Temporarily& operator=(const Temporarily&) = delete;

 private:
  T& variable_;
  T outer_;
};

}  // namespace pt2onnx::inline support
