#include "tensor/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace pt2onnx::inline tensor {
namespace {

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr auto kLimit = static_cast<From>(0x1p63);
    if (std::isnan(value)) return 0;
    if (std::is_same_v<To, uint64_t> && value >= kLimit && value < 2 * kLimit) return static_cast<To>(value);
    if (value >= kLimit) return std::numeric_limits<To>::max();
    if (value < -kLimit) return std::numeric_limits<To>::min();
    return static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

// Each format has the type that it is `Stored` as, the type of its `Number`s, and the two ways between them.

template <typename T>
struct Native {
  using Stored = T;
  using Number = T;
  static T decode(T stored) { return stored; }
  static T encode(T number) { return number; }
};

struct Bool {
  using Stored = uint8_t;
  using Number = bool;
  static bool decode(uint8_t stored) { return stored != 0; }
  static uint8_t encode(bool number) { return number ? 1 : 0; }
};

constexpr uint32_t kSignBit = 0x80000000;
constexpr uint32_t kInfinityBits = 0x7f800000;

// The 16-bit formats are written without branches, so that compilers vectorise the loops over them.
uint32_t choose(bool condition, uint32_t a, uint32_t b) {
  const uint32_t mask = -static_cast<uint32_t>(condition);
  return (a & mask) | (b & ~mask);
}

struct Float16 {
  using Stored = uint16_t;
  using Number = float;
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  static float decode(uint16_t stored) {
    const uint32_t magnitude = stored & 0x7fffU;
    const uint32_t normal = (magnitude << 13) + choose(magnitude >= 0x7c00, 2 * kRebias, kRebias);
    const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
    return std::bit_cast<float>(choose(magnitude < 0x400, subnormal, normal) | ((stored & 0x8000U) << 16));
  }

  static uint16_t encode(float number) {
    const auto bits = std::bit_cast<uint32_t>(number);
    const uint32_t magnitude = bits & ~kSignBit;
    const uint32_t normal = (magnitude - kRebias + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    // Beside 0.5, the last place of a float is worth 2^-24, which is the step between subnormals.
    const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff;
    const uint32_t finite = choose(magnitude < std::bit_cast<uint32_t>(0x1p-14F), subnormal, normal);
    const uint32_t special = choose(magnitude > kInfinityBits, 0x7e00, 0x7c00);
    return static_cast<uint16_t>(choose(magnitude >= std::bit_cast<uint32_t>(0x1p16F), special, finite) |
                                 ((bits & kSignBit) >> 16));
  }
};

struct BFloat16 {
  using Stored = uint16_t;
  using Number = float;

  static float decode(uint16_t stored) { return std::bit_cast<float>(uint32_t{stored} << 16); }

  static uint16_t encode(float number) {
    const auto bits = std::bit_cast<uint32_t>(number);
    const uint32_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    return static_cast<uint16_t>(choose((bits & ~kSignBit) > kInfinityBits, 0x7fc0, rounded));
  }
};

/// `kLargest` is the code of the greatest finite number. A format that uses all codes has its NaN in place of -0.
template <int kMantissaBits, int kBias, int kLargest>
struct Float8 {
  using Stored = uint8_t;
  using Number = float;
  static constexpr bool kHasNegativeZero = kLargest != 0x7f;
  static constexpr int kOne = 1 << kMantissaBits;

  static float decode(uint8_t stored) {
    if (!kHasNegativeZero && stored == 0x80) return NAN;
    const int code = stored & 0x7f;
    const int exponent = code / kOne;
    const int mantissa = code % kOne;
    float magnitude = std::ldexp(static_cast<float>(exponent == 0 ? mantissa : kOne + mantissa),
                                 std::max(exponent, 1) - kBias - kMantissaBits);
    if (code > kLargest) magnitude = mantissa == 0 ? INFINITY : NAN;
    return stored == code ? magnitude : -magnitude;
  }

  static uint8_t encode(float number) {
    if (std::isnan(number)) return kHasNegativeZero ? 0x7f : 0x80;
    const float magnitude = std::min(std::abs(number), decode(kLargest));
    const int exponent = magnitude == 0 ? 1 - kBias : std::max(std::ilogb(magnitude), 1 - kBias);
    const int steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, kMantissaBits - exponent)));
    const int code = (exponent + kBias - 1) * kOne + steps;
    return static_cast<uint8_t>(std::signbit(number) && (kHasNegativeZero || code != 0) ? code | 0x80 : code);
  }
};

/// Powers of two and nothing else. ONNX's Cast rounds up to them.
struct Float8E8M0 {
  using Stored = uint8_t;
  using Number = float;

  static float decode(uint8_t stored) { return stored == 0xff ? NAN : std::ldexp(1.0F, stored - 127); }

  static uint8_t encode(float number) {
    if (std::isnan(number)) return 0xff;
    if (std::abs(number) <= 0x1p-127F) return 0;
    return static_cast<uint8_t>(std::min((std::bit_cast<uint32_t>(std::abs(number)) + 0x7fffff) >> 23, 0xfeU));
  }
};

template <typename Body>
void with_format(DType dtype, const Body& body) {
  ensure(!is_complex(dtype), "{} elements are not real numbers", dtype);
  switch (component_dtype(dtype)) {
    case DType::kBool:
      return body(Bool{});
    case DType::kUInt8:
      return body(Native<uint8_t>{});
    case DType::kUInt16:
      return body(Native<uint16_t>{});
    case DType::kUInt32:
      return body(Native<uint32_t>{});
    case DType::kUInt64:
      return body(Native<uint64_t>{});
    case DType::kInt8:
      return body(Native<int8_t>{});
    case DType::kInt16:
      return body(Native<int16_t>{});
    case DType::kInt32:
      return body(Native<int32_t>{});
    case DType::kInt64:
      return body(Native<int64_t>{});
    case DType::kFloat8E4M3FN:
      return body(Float8<3, 7, 0x7e>{});
    case DType::kFloat8E4M3FNUZ:
      return body(Float8<3, 8, 0x7f>{});
    case DType::kFloat8E5M2:
      return body(Float8<2, 15, 0x7b>{});
    case DType::kFloat8E5M2FNUZ:
      return body(Float8<2, 16, 0x7f>{});
    case DType::kFloat8E8M0:
      return body(Float8E8M0{});
    case DType::kFloat16:
      return body(Float16{});
    case DType::kBFloat16:
      return body(BFloat16{});
    case DType::kFloat32:
      return body(Native<float>{});
    default:
      return body(Native<double>{});
  }
}

}  // namespace

template <typename Lane>
void load(DType dtype, const std::byte* elements, int64_t count, Lane* out) {
  with_format(dtype, [=]<typename Format>(Format /*format*/) {
    for (int64_t i = 0; i < count; ++i) {
      typename Format::Stored stored;
      std::memcpy(&stored, elements + i * sizeof stored, sizeof stored);
      out[i] = convert<Lane>(Format::decode(stored));
    }
  });
}

template <typename Lane>
void store(DType dtype, const Lane* values, int64_t count, std::byte* out) {
  with_format(dtype, [&]<typename Format>(Format /*format*/) {
    // Copies that no write through `out` can change, or the loop would not vectorise.
    const Lane* const from = values;
    std::byte* const to = out;
    for (int64_t i = 0, end = count; i < end; ++i) {
      const auto stored = Format::encode(convert<typename Format::Number>(from[i]));
      std::memcpy(to + i * sizeof stored, &stored, sizeof stored);
    }
  });
}

template void load(DType, const std::byte*, int64_t, float*);
template void load(DType, const std::byte*, int64_t, double*);
template void load(DType, const std::byte*, int64_t, int64_t*);
template void load(DType, const std::byte*, int64_t, uint64_t*);
template void store(DType, const float*, int64_t, std::byte*);
template void store(DType, const double*, int64_t, std::byte*);
template void store(DType, const int64_t*, int64_t, std::byte*);
template void store(DType, const uint64_t*, int64_t, std::byte*);

}  // namespace pt2onnx::inline tensor
