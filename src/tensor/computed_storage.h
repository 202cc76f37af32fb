#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "tensor/constant.h"

namespace pt2onnx::inline tensor {

/// A storage whose elements follow from others, as a checkpoint's do when they are cast or stacked on loading.
/// A view of it is a recipe, so its bytes need never exist all at once.
class ComputedStorage final : public Storage {
 public:
  explicit ComputedStorage(Constant elements) : elements_(std::move(elements)) {}

  const Constant& elements() const { return elements_; }
  int64_t size() const override { return elements_.byte_size(); }
  std::span<const std::byte> bytes() const override {
    std::call_once(once_, [&] {
      bytes_.resize(static_cast<size_t>(size()));
      elements_.read(0, elements_.numel(), bytes_.data());
    });
    return bytes_;
  }

 private:
  Constant elements_;
  mutable std::once_flag once_;
  mutable std::vector<std::byte> bytes_;
};

}  // namespace pt2onnx::inline tensor
