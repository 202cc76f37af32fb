#include "lower/promotion.h"

#include "lower/lowering.h"

namespace pt2onnx::lower {
namespace {

using MaybeDType = std::optional<DType>;

/// PyTorch ranks operands in three tiers. A lower tier only counts if it brings a wider category of dtype.
struct Tiers {
  MaybeDType with_axes;
  MaybeDType without_axes;
  MaybeDType numbers;
};

void widen(MaybeDType& tier, DType dtype) { tier = tier ? promote_types(*tier, dtype) : dtype; }

void collect(const Operand& operand, Tiers& tiers) {
  if (operand.kind() == Operand::Kind::kList) {
    for (const Operand& item : operand.items()) collect(item, tiers);
  } else if (operand.kind() == Operand::Kind::kScalar) {
    widen(tiers.numbers, operand.scalar().default_dtype());
  } else if (!operand.is_none()) {
    const Value tensor = operand.value();
    widen(tensor.rank() > 0 ? tiers.with_axes : tiers.without_axes, tensor.dtype());
  }
}

MaybeDType combine(MaybeDType higher, MaybeDType lower) {
  if (!higher || !lower) return higher ? higher : lower;
  if (is_complex(*higher)) return higher;
  if (is_complex(*lower)) return is_floating(*higher) ? complex_dtype(*higher) : lower;
  if (is_floating(*higher)) return higher;
  return *higher == DType::kBool || is_floating(*lower) ? promote_types(*higher, *lower) : higher;
}

}  // namespace

DType result_type(const Operands& operands) {
  Tiers tiers;
  for (const Operand& operand : operands) collect(operand, tiers);
  return combine(tiers.with_axes, combine(tiers.without_axes, tiers.numbers)).value_or(DType::kFloat32);
}

Operand converted(const Operand& operand, DType dtype) {
  if (operand.is_none()) return operand;
  if (operand.kind() == Operand::Kind::kScalar) return operand.scalar().as(dtype);
  if (operand.kind() != Operand::Kind::kList) {
    const Value tensor = operand.value();
    return tensor.is_sequence() ? tensor : cast(tensor, dtype);
  }
  Operands items;
  for (const Operand& item : operand.items()) items.push_back(converted(item, dtype));
  return items;
}

}  // namespace pt2onnx::lower
