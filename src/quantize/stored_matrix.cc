#include "quantize/stored_matrix.h"

#include "graph/algebra.h"
#include "graph/attribute_list.h"
#include "graph/microsoft.h"
#include "graph/ops.h"
#include "tensor/arithmetic.h"
#include "tensor/layout.h"
#include "tensor/packing.h"

namespace pt2onnx {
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
      return part("_quantized", sizes.empty() ? matrix_.rows : reshaped(matrix_.rows, sizes));
    case Form::kColumns:
      return part("_quantized", grid.bits == 4 ? packed_int4(matrix_.columns) : matrix_.columns);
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
  ensure(form_ == Form::kPacked, "only the packed form has zero points");
  const int bits = matrix_.grid.bits;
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
  if (form_ == Form::kColumns) {
    // The graph's own DequantizeLinear knows neither blocks nor 4 bits.
    const Values floats =
        Builder::current().emit_custom("", "DequantizeLinear", {integers(), scales()},
                                       with.add("axis", int64_t{0}).take(), {{dtype_, {length(), height()}}});
    return op::MatMul(x, floats.front());
  }
  with.add("K", length()).add("N", height()).add("bits", int64_t{grid.bits});
  with.add("accuracy_level", is_exact ? kFloatActivations : kInt8Activations);
  const ValueType result{dtype_, with_size(x.shape(), -1, height())};
  return emit_microsoft("MatMulNBits", {x, integers(), scales(), zeros()}, with.take(), {result}).front();
}

Value StoredMatrix::look_up(Value indices) {
  ensure(matrix_.grid.bits == 8 && !matrix_.zeros, "a table has 8 bits and no zero points");
  if (form_ == Form::kPacked) return look_up_packed(indices);
  const auto pick = [&](Value table) {
    return form_ == Form::kRows ? op::Gather(table, indices)
                                : move_axis(op::Gather(table, indices, {.axis = 1}), 0, -1);
  };
  const Value steps = cast(pick(integers()), dtype_);
  if (matrix_.grid.block == 0) return steps * unsqueeze(op::Gather(scales(), indices), {indices.rank()});
  Ints block_of = iota(0, length());
  for (int64_t& place : block_of) place /= matrix_.grid.block;
  return steps * op::Gather(pick(scales()), ints(block_of), {.axis = indices.rank()});
}

// It reads the very integers that a MatMulNBits does, so its blocks have an axis of their own.
Value StoredMatrix::look_up_packed(Value indices) {
  const int64_t block = matrix_.grid.block;
  AttributeList with;
  with.add("bits", int64_t{8}).add("block_size", block).add("gather_axis", int64_t{0}).add("quantize_axis", int64_t{2});
  const ValueType result{dtype_, join(indices.shape(), {blocks(), block})};
  const Values rows =
      emit_microsoft("GatherBlockQuantized", {integers(), indices, unsqueeze(scales(), {2})}, with.take(), {result});
  return slice(reshape(rows.front(), join(indices.shape(), {blocks() * block})), -1, 0, length());
}

}  // namespace pt2onnx
