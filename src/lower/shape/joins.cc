// Operators that make one tensor out of a list.

#include <algorithm>

#include "lower/lowering.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

Values promoted(Values tensors) {
  require(!tensors.empty(), "the list of tensors is empty");
  DType dtype = tensors[0].dtype();
  for (const Value tensor : tensors) dtype = promote_types(dtype, tensor.dtype());
  for (Value& tensor : tensors) tensor = cast(tensor, dtype);
  return tensors;
}

Value cat_list(const Values& tensors, int64_t axis) {
  Values parts = promoted(tensors);
  const Value widest =
      *std::max_element(parts.begin(), parts.end(), [](Value a, Value b) { return a.rank() < b.rank(); });
  require(widest.rank() > 0, "tensors of rank 0 cannot be concatenated");
  // An empty vector may stand beside tensors of any rank, and for any axis.
  std::erase_if(parts, [&](Value part) {
    if (part.rank() == 1 && (part.known_empty() || (widest.rank() > 1 && !part.size(0).is_static()))) return true;
    require(part.rank() == widest.rank(), "{} and {} cannot be concatenated", part.type(), widest.type());
    return part.size(axis) == 0;
  });
  return parts.empty() ? widest : concat(parts, axis);
}

Value cat(const Operand& tensors, int64_t axis) {
  if (tensors.kind() == Operand::Kind::kValue) return op::ConcatFromSequence(tensors.value(), {.axis = axis});
  return cat_list(unpacked<Values>(tensors), axis);
}

Value stack_tensors(const Operand& tensors, int64_t axis) {
  if (tensors.kind() != Operand::Kind::kValue) return stack(promoted(unpacked<Values>(tensors)), axis);
  const Value sequence = tensors.value();
  return op::ConcatFromSequence(sequence, {.axis = wrap_axis(axis, sequence.rank() + 1), .new_axis = 1});
}

Value hstack(Values tensors) {
  for (Value& tensor : tensors) tensor = at_least_1d(tensor);
  return cat_list(tensors, !tensors.empty() && tensors[0].rank() > 1 ? 1 : 0);
}

Value vstack(const Values& tensors) { return cat(call("atleast_2d.Sequence", {tensors}), 0); }

Value dstack(const Values& tensors) { return cat(call("atleast_3d.Sequence", {tensors}), 2); }

Value column_stack(Values tensors) {
  for (Value& tensor : tensors) {
    if (tensor.rank() <= 1) tensor = unsqueeze(at_least_1d(tensor), {1});
  }
  return cat_list(tensors, 1);
}

Value flatten_and_cat(Values tensors) {
  for (Value& tensor : tensors) tensor = flatten(tensor);
  return cat_list(tensors, 0);
}

/// Pads each tensor to a whole number of chunks, and joins the chunks of one number.
Value chunk_cat(Values tensors, int64_t axis, int64_t chunks) {
  require(!tensors.empty() && chunks > 0, "_chunk_cat needs tensors and a positive number of chunks");
  axis = wrap_axis(axis, tensors[0].rank());
  for (Value& tensor : tensors) {
    const Value padded = pad_axis(tensor, axis, 0, mod(-tensor.size(axis), chunks));
    tensor = unflatten(merge_axes(padded, axis, tensor.rank()), axis, {chunks, -1});
  }
  return cat_list(tensors, axis + 1);
}

Value block_diag(const Values& tensors) {
  if (tensors.empty()) return zeros({1, 0}, DType::kFloat32);
  Values blocks = promoted(tensors);
  Dim after = 0;
  for (Value& block : blocks) {
    require(block.rank() <= 2, "block_diag takes matrices, not {}", block.type());
    block = with_rank(block, 2);
    after = after + block.size(1);
  }
  Dim before = 0;
  for (Value& block : blocks) {
    const Dim width = block.size(1);
    after = after - width;
    block = pad_axis(block, 1, before, after);
    before = before + width;
  }
  return cat_list(blocks, 0);
}

Value cartesian_prod(const Values& vectors) {
  require(!vectors.empty(), "the list of tensors is empty");
  if (vectors.size() == 1) return vectors[0];
  return merge_axes(stack(meshgrid(vectors), -1), 0, std::ssize(vectors));
}

}  // namespace

void register_joins(Registry& r) {
  r.add("cat concat concatenate prims::cat", cat).complex();
  r.add("stack _stack", stack_tensors).complex();
  r.add("hstack", hstack).complex();
  r.add("vstack row_stack", vstack).complex();
  r.add("dstack", dstack).complex();
  r.add("column_stack", column_stack).complex();
  r.add("flatten_dense_tensors", flatten_and_cat).complex();
  r.add("_chunk_cat", chunk_cat).complex();
  r.add("block_diag", block_diag).complex();
  r.add("cartesian_prod", cartesian_prod).complex();
}

}  // namespace pt2onnx::lower
