#include "interpret/values/doubts.h"

#include "graph/builder.h"
#include "graph/checks/checks.h"
#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {

void Doubt::settle() const {
  const LocationScope scope(location);
  check(condition());
}

void settle_rank(const Item& item) {
  if (item.is(Item::Kind::kTensor) && item.tensor().rank_doubt != nullptr) item.tensor().rank_doubt->settle();
  if (!item.is(Item::Kind::kTuple)) return;
  const Nested nested;
  for (const Item& part : item.items()) settle_rank(part);
}

}  // namespace pt2onnx::interpret
