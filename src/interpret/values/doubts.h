#pragma once

// Assumptions that only matter if the program goes on to rely on them, and are checked only then.

#include <functional>

#include "graph/checks/condition.h"
#include "interpret/values/item.h"

namespace pt2onnx::interpret {

struct Doubt {
  std::function<Condition()> condition;
  Location location;

  /// Checks it, at the place where it arose.
  void settle() const;
};

/// Checks the rank of a tensor that `squeeze` left with an axis that PyTorch drops at size 1.
void settle_rank(const Item& item);

}  // namespace pt2onnx::interpret
