// Embedding tables of bytes, with a scale and a fractional zero point for each row.

#include "lower/nn/layers.h"
#include "lower/quantized/quantized.h"

namespace pt2onnx::lower {
namespace {

// A packed table is (version, [table], floats, [bits]).
Operands pack_table(const Quantized& table) { return {1, Operands{table}, Operands(), Ints{8}}; }

const Quantized& table_of(const Operand& packed) {
  const Operands& fields = packed.items();
  require(fields.size() == 4 && fields[1].items().size() == 1, "a packed embedding table has the wrong fields");
  const Quantized& table = fields[1].items()[0].quantized();
  require(table.axis == 0 && table.integers.rank() == 2, "an embedding table must be quantized row by row");
  return table;
}

// Only the rows that are looked up become floats.
Value embedding(const Operand& packed, Value indices, bool is_pruned) {
  if (is_pruned) refuse("pruned embedding tables are not supported");
  const Quantized& table = table_of(packed);
  const auto rows = [&](Value x) { return cast(op::Gather(x, indices), DType::kFloat32); };
  return (rows(table.integers) - rows(unsqueeze(table.zero_point, {1}))) * rows(unsqueeze(table.scale, {1}));
}

// PyTorch sums, whatever the mode. Only a pruned table has a mapping.
Value embedding_bag(const Operand& packed, Value indices, OptionalValue offsets, Ignored /*scale_grad_by_freq*/,
                    Ignored /*mode*/, bool is_pruned, OptionalValue weights, Ignored /*mapping*/,
                    bool include_last_offset) {
  Value rows = embedding(packed, indices, is_pruned);
  if (weights) rows = rows * unsqueeze(reshape_like(*weights, indices), {-1});
  if (indices.rank() == 2) return reduce_sum(rows, {1});
  require(offsets.has_value(), "a vector of indices needs offsets");
  return call("embedding_bag", {rows, arange(rows.size(0)), offsets, false, 0, false, Operand(), include_last_offset})
      .items()[0]
      .value();
}

}  // namespace

void register_quantized_embeddings(Registry& r) {
  r.add("quantized::embedding_bag_prepack", pack_table);
  r.add("quantized::embedding_bag_unpack", [](const Operand& packed) { return table_of(packed); });
  r.add("quantized::embedding_byte", embedding).limit("No pruned tables.");
  r.add("quantized::embedding_bag_byte", embedding_bag).limit("No pruned tables.");
}

}  // namespace pt2onnx::lower
