// `Tensor.view(dtype)`. ONNX cannot reinterpret memory, so bits are taken apart and put together by arithmetic.

#include <cmath>
#include <limits>

#include "lower/lowering.h"
#include "lower/shape/reshapes.h"
#include "lower/shape/shape.h"

namespace pt2onnx::lower {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The fields of an IEEE 754 number, below its sign.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;

  int64_t bias() const { return (int64_t{1} << (exponent_bits - 1)) - 1; }
  int64_t top_exponent() const { return 2 * bias() + 1; }
  int64_t exponent_unit() const { return int64_t{1} << fraction_bits; }
  int64_t sign_bit() const { return int64_t{1} << (exponent_bits + fraction_bits); }
  /// The value of the fraction's last bit, for each exponent field.
  Value spacing(Value exponent) const {
    std::vector<double> table;
    for (int64_t field = 0; field <= top_exponent(); ++field) {
      table.push_back(std::ldexp(1.0, static_cast<int>(std::max<int64_t>(field, 1) - bias()) - fraction_bits));
    }
    return op::Gather(constant(DType::kFloat64, {std::ssize(table)}, table), exponent);
  }
};

FloatFormat format_of(DType dtype) {
  if (dtype == DType::kFloat32) return {8, 23};
  if (dtype == DType::kFloat16) return {5, 10};
  if (dtype == DType::kBFloat16) return {8, 7};
  refuse("the bits of a {} tensor cannot be reinterpreted", dtype);
}

/// 2 to the number of bits in a dtype narrower than int64.
int64_t modulus(int64_t bytes) { return int64_t{1} << (8 * bytes); }

/// Every NaN gives the bits of the default one.
Value encode_float(Value x) {
  const FloatFormat format = format_of(x.dtype());
  const Value wide = cast(x, DType::kFloat64);
  const Value finite = op::Abs(wide) < kInfinity;
  const Value magnitude = where(finite, op::Abs(wide), 0);
  // The nudge exceeds the logarithm's error, and is far less than the gap below a power of two.
  const Value power = op::Floor(op::Log(magnitude) / std::log(2.0) + 1e-10);
  const Value exponent = cast(maximum(power + format.bias(), 1), DType::kInt64);
  const Value significand = cast(magnitude / format.spacing(exponent), DType::kInt64);
  const Value quiet_bit = cast(op::IsNaN(wide), DType::kInt64) * (format.exponent_unit() / 2);
  const Value unsigned_bits = where(finite, (exponent - 1) * format.exponent_unit() + significand,
                                    quiet_bit + format.top_exponent() * format.exponent_unit());
  const Value negative = (wide < 0) | (1 / wide < 0);
  return unsigned_bits + cast(negative, DType::kInt64) * format.sign_bit();
}

Value decode_float(Value bits, DType dtype) {
  const FloatFormat format = format_of(dtype);
  const Value sign = bits / format.sign_bit();
  const Value unsigned_bits = bits - sign * format.sign_bit();
  const Value exponent = unsigned_bits / format.exponent_unit();
  const Value significand = unsigned_bits - maximum(exponent - 1, 0) * format.exponent_unit();
  // The top exponent overflows to infinity in the cast.
  const Value magnitude = cast(significand, DType::kFloat64) * format.spacing(exponent);
  const Value is_nan = unsigned_bits > format.top_exponent() * format.exponent_unit();
  return cast(where(is_nan, std::nan(""), magnitude) * cast(1 - 2 * sign, DType::kFloat64), dtype);
}

/// Each element's bits in an int64, padded with zeros.
Value to_bits(Value x) {
  if (is_floating(x.dtype())) return encode_float(x);
  const Value wide = cast(x, DType::kInt64);
  const int64_t bytes = byte_width(x.dtype());
  return bytes == 8 || is_unsigned(x.dtype()) ? wide : op::Mod(wide, to_value(modulus(bytes)));
}

/// Cuts each element of the last axis into `count` of `bytes` each, the lowest first.
Value split_bits(Value bits, int64_t count, int64_t bytes) {
  Values parts;
  for (int64_t i = 0; i < count; ++i) {
    parts.push_back(op::Mod(bits, to_value(modulus(bytes))));
    bits = (bits - parts.back()) / modulus(bytes);
  }
  return merge_axes(stack(parts, -1), bits.rank() - 1, bits.rank() + 1);
}

Value join_bits(Value bits, int64_t count, int64_t bytes) {
  const Value parts = unflatten(bits, -1, {-1, count});
  // The highest part carries the sign, so that 64 bits do not overflow.
  Value joined = select(parts, -1, count - 1);
  if (count * bytes == 8) joined = joined - joined / (modulus(bytes) / 2) * modulus(bytes);
  for (int64_t i = count - 2; i >= 0; --i) joined = joined * modulus(bytes) + select(parts, -1, i);
  return joined;
}

Value reinterpret(Value x, DType dtype) {
  if (dtype == x.dtype()) return x;
  const int64_t from = byte_width(x.dtype());
  const int64_t to = byte_width(dtype);
  require(from == to || x.rank() > 0, "a {} of rank 0 cannot be viewed as {}", x.dtype(), dtype);
  if (is_complex(x.dtype())) {
    const Value parts = view_as_real(at_least_1d(x));
    const Value viewed = reinterpret(merge_axes(parts, parts.rank() - 2, parts.rank()), dtype);
    return with_rank(viewed, x.rank());
  }
  if (is_complex(dtype)) {
    const Value parts = reinterpret(at_least_1d(x), component_dtype(dtype));
    return with_rank(view_as_complex(unflatten(parts, -1, {-1, 2})), x.rank());
  }
  if (from == to && !is_floating(x.dtype()) && !is_floating(dtype)) return cast(x, dtype);
  Value bits = to_bits(x);
  if (from > to) bits = split_bits(bits, from / to, to);
  if (from < to) bits = join_bits(bits, to / from, from);
  return is_floating(dtype) ? decode_float(bits, dtype) : cast(bits, dtype);
}

}  // namespace

void register_reinterpretation(Registry& r) {
  r.add("view.dtype", reinterpret)
      .complex()
      .limit("Refuses the bits of float64 and float8. A NaN loses its sign and payload.")
      .view(Viewing::kRegrouped);
  r.add("prims::view_of_dtype", reinterpret)
      .complex()
      .limit("Refuses the bits of float64 and float8. A NaN loses its sign and payload.");
}

}  // namespace pt2onnx::lower
