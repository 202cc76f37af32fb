// Operators on bits, as arithmetic.

#include <cmath>

#include "legalize/rules/rules.h"

namespace pt2onnx::legalize {
namespace {

constexpr int64_t kWordBits = 64;

Value powers_of_two(const Ints& exponents, DType dtype) {
  Ints powers;
  for (const int64_t exponent : exponents) powers.push_back(static_cast<int64_t>(uint64_t{1} << exponent));
  return constant(Constant::from_ints(dtype, {std::ssize(powers)}, powers));
}

/// Two factors whose product is 2^count. No single int64 holds 2^63 or 2^64.
Values shift_factors(Value count, DType dtype) {
  count = cast(count, DType::kInt64);
  count = where((count < 0) | (count > kWordBits), kWordBits, count);
  Ints first, second;
  for (const int64_t bits : iota(0, kWordBits + 1)) {
    first.push_back(std::min(bits, kWordBits / 2));
    second.push_back(bits - first.back());
  }
  return {op::Gather(powers_of_two(first, dtype), count), op::Gather(powers_of_two(second, dtype), count)};
}

Value divide_rounding_down(Value x, Value divisor, bool may_be_negative) {
  const Value quotient = x / divisor;
  return may_be_negative ? quotient - cast(x - quotient * divisor < 0, x.dtype()) : quotient;
}

Value bit_shift(const Node& node) {
  const DType dtype = node.input(0).dtype();
  const bool is_left = node.get_string("direction") == "LEFT";
  Value x = cast(node.input(0), dtype == DType::kUInt64 ? dtype : DType::kInt64);
  const Values factors = shift_factors(node.input(1), x.dtype());
  for (const Value factor : factors) {
    if (factor != factors.front() && factor.known_number() == 1) continue;
    x = is_left ? x * factor : divide_rounding_down(x, factor, !is_unsigned(dtype));
  }
  return as_result_of(node, x);
}

/// The lowest bits of the two's complement, along a new last axis. The sign of an int64 is not among them.
Value bits_of(Value x, Value places) {
  const Value shifted = unsqueeze(x - cast(x < 0, DType::kInt64) * INT64_MIN, {-1}) / places;
  return shifted - shifted / 2 * 2;
}

bool is_low_mask(Value mask) {
  const std::optional<double> number = mask.known_number();
  return number && *number >= 0 && *number < 0x1p52 && std::exp2(std::round(std::log2(*number + 1))) == *number + 1;
}

Value common_bits(Value a, Value b) {
  if (is_low_mask(a)) std::swap(a, b);
  if (is_low_mask(b)) return op::Mod(cast(a, DType::kInt64), cast(b, DType::kInt64) + 1);
  const int64_t width = 8 * byte_width(a.dtype());
  const Value places = powers_of_two(iota(0, std::min(width, kWordBits - 1)), DType::kInt64);
  a = cast(a, DType::kInt64);
  b = cast(b, DType::kInt64);
  const Value low = reduce_sum(bits_of(a, places) * bits_of(b, places) * places, {-1});
  return width < kWordBits ? low : low + cast((a < 0) & (b < 0), DType::kInt64) * INT64_MIN;
}

Value bitwise(const Node& node) {
  const Value a = node.input(0), b = node.input(1);
  if (a.dtype() == DType::kBool) {
    return node.op == Op::kBitwiseAnd ? op::And(a, b) : node.op == Op::kBitwiseOr ? op::Or(a, b) : op::Xor(a, b);
  }
  const Value both = common_bits(a, b);
  if (node.op == Op::kBitwiseAnd) return as_result_of(node, both);
  const Value either = cast(a, DType::kInt64) + cast(b, DType::kInt64) - both;
  return as_result_of(node, node.op == Op::kBitwiseOr ? either : either - both);
}

Value bitwise_not(const Node& node) {
  const Value x = node.input(0);
  return x.dtype() == DType::kBool ? op::Not(x) : as_result_of(node, -1 - cast(x, DType::kInt64));
}

}  // namespace

void register_bit_rules(Rulebook& rules) {
  rules.decompose({Op::kBitShift}, bit_shift);
  rules.decompose({Op::kBitwiseAnd, Op::kBitwiseOr, Op::kBitwiseXor}, bitwise);
  rules.decompose({Op::kBitwiseNot}, bitwise_not);
}

}  // namespace pt2onnx::legalize
