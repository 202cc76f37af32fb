#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/error.h"

namespace pt2onnx::inline tensor {

enum class DType : uint8_t {
  kBool,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex32,
  kComplex64,
  kComplex128,
  // Only as arguments and in archives: a quantized tensor's values are plain integers.
  kQUInt8,
  kQInt8,
  kQInt32,
};

constexpr bool is_unsigned(DType t) { return t >= DType::kUInt8 && t <= DType::kUInt64; }
/// Bool is not an integer here.
constexpr bool is_integer(DType t) { return t >= DType::kUInt8 && t <= DType::kInt64; }
constexpr bool is_floating(DType t) { return t >= DType::kFloat8E4M3FN && t <= DType::kFloat64; }
constexpr bool is_complex(DType t) { return t >= DType::kComplex32 && t <= DType::kComplex128; }
constexpr bool is_quantized(DType t) { return t >= DType::kQUInt8; }

int64_t byte_width(DType dtype);
/// The dtype of a complex number's parts, or of a quantized tensor's integers. Others are unchanged.
DType component_dtype(DType dtype);
DType complex_dtype(DType component);
/// The dtype in which PyTorch does a narrow float's arithmetic: float32. Others are unchanged.
DType computation_dtype(DType dtype);
/// `torch.promote_types`.
DType promote_types(DType a, DType b);

/// PyTorch's name, such as `float32`.
std::string_view to_string(DType dtype);
/// Also takes the aliases, such as `long`.
std::optional<DType> dtype_named(std::string_view name);
/// c10's ScalarType number, which TorchScript code uses for dtypes.
int64_t c10_number(DType dtype);
std::optional<DType> dtype_from_c10(int64_t number);
/// TensorProto's data type number. It is 0 for those that ONNX lacks.
int64_t onnx_number(DType dtype);
std::optional<DType> dtype_from_onnx(int64_t number);

}  // namespace pt2onnx::inline tensor

template <>
struct fmt::formatter<pt2onnx::DType> : pt2onnx::TextFormatter {};
