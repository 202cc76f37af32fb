#pragma once

// Lowerings compute values. This says which storages those values live in, as PyTorch would have it.

#include <optional>
#include <vector>

#include "interpret/operators/binding.h"
#include "interpret/values/tensor.h"

namespace pt2onnx::interpret {

/// The result of an operator that returns tensors of their own. `recorded` may be empty.
Item fresh_result(const BoundCall& call, const lower::Operand& result,
                  const std::vector<const RecordedType*>& recorded);
/// The same for an operator without a schema.
Item item_of(const lower::Operand& result);

/// The result of an operator that may return views of its first argument; else nothing.
std::optional<Item> view_result(const BoundCall& call, const lower::Operand& result);
/// Whether the operator, such as `t_`, changes only which elements its first argument views.
bool changes_view(const BoundCall& call);
/// Makes an operator that addresses its argument's storage, such as `as_strided`, take that storage as a vector.
void address_storage(BoundCall& call);

/// Stores the result of an in-place or `out=` form, and returns what the operator does; else nothing.
std::optional<Item> store_result(const BoundCall& call, const lower::Operand& result);

}  // namespace pt2onnx::interpret
