#pragma once

// Elements of every real dtype are computed in one of four "lanes": float, double, int64_t and uint64_t.

#include <cstddef>
#include <cstdint>

#include "tensor/dtype.h"

namespace pt2onnx::inline tensor {

/// Reads `count` elements, which may be unaligned.
template <typename Lane>
void load(DType dtype, const std::byte* elements, int64_t count, Lane* out);

/// Rounds to the nearest even, as ONNX's Cast does: 8-bit floats saturate, and narrower integers wrap.
/// A float that int64 cannot hold saturates first, and NaN gives 0.
template <typename Lane>
void store(DType dtype, const Lane* values, int64_t count, std::byte* out);

/// Calls `body` with a zero of the narrowest lane that holds every value of a real dtype.
template <typename Body>
auto with_lane(DType dtype, const Body& body) {
  if (dtype == DType::kFloat64) return body(double{});
  if (is_floating(dtype)) return body(float{});
  if (dtype == DType::kUInt64) return body(uint64_t{});
  return body(int64_t{});
}

}  // namespace pt2onnx::inline tensor
