#include "quantize/stored_matrix.h"

#include "graph/algebra.h"
#include "graph/attribute_list.h"
#include "graph/microsoft.h"
#include "graph/ops.h"
#include "tensor/arithmetic.h"
#include "tensor/layout.h"
#include "tensor/packing.h"

namespace pt2onnx::quantize {
namespace {

/// The values of MatMulNBits' `accuracy_level`.
constexpr int64_t kFloatActivations = 1, kInt8Activations = 4;

/// Packs each row of integers, after filling it up to the bytes that these sizes give it.
Constant packed_rows(const Constant& rows, int bits, const Ints& sizes) {
  const int64_t length = element_count(sizes) / sizes[0] * 8 / bits;
  if (length == rows.sizes()[1]) return packed_unsigned(rows, bits, sizes);
  const Constant filler = expanded(Constant::from_ints(DType::kInt8, {}, {0}), {sizes[0], length - rows.sizes()[1]});
  return packed_unsigned(concatenated({rows, filler}, 1), bits, sizes);
}

Constant in_bits(const Constant& integers, int bits) { return bits == 4 ? packed_int4(integers) : integers; }

}  // namespace

Value StoredMatrix::part(const char* suffix, const Constant& tensor) {
  Value& value = parts_[suffix];
  if (value) return value;
  value = Builder::current().add_weight(name_ + suffix, tensor);
  value.node().is_tied = true;
  return value;
}

Value StoredMatrix::integers(const Ints& sizes) {
  const WeightGrid& grid = matrix_.grid;
  switch (form_) {
    case Form::kRows:
      return part("_quantized", sizes.empty() ? in_bits(matrix_.rows, grid.bits) : reshaped(matrix_.rows, sizes));
    case Form::kColumns:
      return part("_quantized", in_bits(matrix_.columns, grid.bits));
    default:
      return part("_quantized", packed_rows(matrix_.rows, grid.bits, {height(), blocks(), grid.block * grid.bits / 8}));
  }
}

Value StoredMatrix::scales() {
  const Constant& scales = form_ == Form::kColumns ? matrix_.scale_columns : matrix_.scales;
  return part("_scales", converted(matrix_.grid.block == 0 ? reshaped(scales, {height()}) : scales, dtype_));
}

Value StoredMatrix::zeros() {
  if (!matrix_.zeros) return {};
  const int bits = matrix_.grid.bits;
  if (form_ == Form::kRows) return part("_zeros", in_bits(*matrix_.zeros, bits));
  if (form_ == Form::kColumns) return part("_zeros", in_bits(transposed(*matrix_.zeros, {1, 0}), bits));
  return part("_zeros", packed_rows(*matrix_.zeros, bits, {height(), (blocks() * bits + 7) / 8}));
}

Value StoredMatrix::dequantized(const Ints& sizes) {
  // Integer kernels are chosen only where the zero points are spelt out.
  const Value zeros = constant(expanded(Constant::from_ints(DType::kInt8, {}, {0}), {height()}));
  return op::DequantizeLinear(integers(sizes), scales(), zeros, {.axis = form_ == Form::kColumns ? 1 : 0});
}

Value StoredMatrix::multiply(Value x, bool is_exact) {
  x = cast(x, dtype_);
  const WeightGrid& grid = matrix_.grid;
  if (grid.block == 0) return op::MatMul(x, dequantized());
  AttributeList with;
  with.add("block_size", grid.block);
  if (form_ != Form::kPacked) {
    const bool is_by_rows = form_ == Form::kRows;
    Values inputs{integers(), scales()};
    if (matrix_.zeros) inputs.push_back(zeros());
    const ValueType type{dtype_, is_by_rows ? Shape{height(), length()} : Shape{length(), height()}};
    // The graph's own DequantizeLinear knows neither blocks nor 4 bits.
    with.add("axis", int64_t{is_by_rows ? 1 : 0});
    const Value floats = Builder::current().emit_custom("", "DequantizeLinear", inputs, with.take(), {type}).front();
    if (is_by_rows) return op::MatMul(x, swap_axes(floats, 0, 1));
    // Within a branch or a loop, ONNX Runtime would try to fuse the two, miss the integers outside, and fail to load.
    const bool is_nested = Builder::current().block()->parent != nullptr;
    return op::MatMul(x, is_nested ? maximum(floats, lowest(dtype_)) : floats);
  }
  with.add("K", length()).add("N", height()).add("bits", int64_t{grid.bits});
  with.add("accuracy_level", is_exact ? kFloatActivations : kInt8Activations);
  const ValueType result{dtype_, with_size(x.shape(), -1, height())};
  return emit_microsoft("MatMulNBits", {x, integers(), scales(), zeros()}, with.take(), {result}).front();
}

Value StoredMatrix::look_up(Value indices) {
  if (form_ == Form::kPacked) return look_up_packed(indices);
  ensure(matrix_.grid.bits == 8, "a table in the standard form has 8 bits");
  const auto pick = [&](Value table) {
    return cast(
        form_ == Form::kRows ? op::Gather(table, indices) : move_axis(op::Gather(table, indices, {.axis = 1}), 0, -1),
        dtype_);
  };
  const int64_t block = matrix_.grid.block, last = indices.rank();
  Value steps = pick(integers());
  if (block == 0) return steps * unsqueeze(op::Gather(scales(), indices), {last});
  steps = reshape(pad_axis(steps, last, 0, blocks() * block - length()), join(indices.shape(), {blocks(), block}));
  if (matrix_.zeros) steps = steps - unsqueeze(pick(zeros()), {last + 1});
  return joined_blocks(steps * unsqueeze(pick(scales()), {last + 1}));
}

Value StoredMatrix::joined_blocks(Value rows) const {
  const Shape shape = join(subshape(rows.shape(), 0, -2), {blocks() * matrix_.grid.block});
  return slice(reshape(rows, shape), -1, 0, length());
}

// It reads the very integers that a MatMulNBits does, so its blocks have an axis of their own.
Value StoredMatrix::look_up_packed(Value indices) {
  ensure(!matrix_.zeros, "a packed table has no zero points");
  const int64_t block = matrix_.grid.block;
  AttributeList with;
  with.add("bits", int64_t{matrix_.grid.bits})
      .add("block_size", block)
      .add("gather_axis", int64_t{0})
      .add("quantize_axis", int64_t{2});
  const ValueType result{dtype_, join(indices.shape(), {blocks(), block})};
  const Values rows =
      emit_microsoft("GatherBlockQuantized", {integers(), indices, unsqueeze(scales(), {2})}, with.take(), {result});
  return joined_blocks(rows.front());
}

}  // namespace pt2onnx::quantize
