#include "tensor/dtype.h"

#include <algorithm>
#include <array>

namespace pt2onnx::inline tensor {
namespace {

struct Facts {
  std::string_view name;
  std::string_view alias;
  int64_t bytes;
  int64_t c10;
  int64_t onnx;
};

// In the order of DType.
constexpr std::array<Facts, 24> kFacts{{
    {"bool", "", 1, 11, 9},
    {"uint8", "", 1, 0, 2},
    {"uint16", "", 2, 27, 4},
    {"uint32", "", 4, 28, 12},
    {"uint64", "", 8, 29, 13},
    {"int8", "", 1, 1, 3},
    {"int16", "short", 2, 2, 5},
    {"int32", "int", 4, 3, 6},
    {"int64", "long", 8, 4, 7},
    {"float8_e4m3fn", "", 1, 24, 17},
    {"float8_e4m3fnuz", "", 1, 26, 18},
    {"float8_e5m2", "", 1, 23, 19},
    {"float8_e5m2fnuz", "", 1, 25, 20},
    {"float8_e8m0fnu", "", 1, 44, 24},
    {"float16", "half", 2, 5, 10},
    {"bfloat16", "", 2, 15, 16},
    {"float32", "float", 4, 6, 1},
    {"float64", "double", 8, 7, 11},
    {"complex32", "chalf", 4, 8, 0},
    {"complex64", "cfloat", 8, 9, 14},
    {"complex128", "cdouble", 16, 10, 15},
    {"quint8", "", 1, 13, 0},
    {"qint8", "", 1, 12, 0},
    {"qint32", "", 4, 14, 0},
}};

const Facts& facts(DType dtype) { return kFacts.at(static_cast<size_t>(dtype)); }

template <typename Predicate>
std::optional<DType> find_dtype(Predicate matches) {
  const auto found = std::find_if(kFacts.begin(), kFacts.end(), matches);
  if (found == kFacts.end()) return std::nullopt;
  return static_cast<DType>(found - kFacts.begin());
}

}  // namespace

int64_t byte_width(DType dtype) { return facts(dtype).bytes; }

DType component_dtype(DType dtype) {
  switch (dtype) {
    case DType::kComplex32:
      return DType::kFloat16;
    case DType::kComplex64:
      return DType::kFloat32;
    case DType::kComplex128:
      return DType::kFloat64;
    case DType::kQUInt8:
      return DType::kUInt8;
    case DType::kQInt8:
      return DType::kInt8;
    case DType::kQInt32:
      return DType::kInt32;
    default:
      return dtype;
  }
}

DType complex_dtype(DType component) {
  if (is_complex(component)) return component;
  if (component == DType::kFloat16) return DType::kComplex32;
  return component == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

DType computation_dtype(DType dtype) {
  if (dtype == DType::kComplex32) return DType::kComplex64;
  return is_floating(dtype) && byte_width(dtype) < 4 ? DType::kFloat32 : dtype;
}

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  require(!is_quantized(high), "{} and {} have no common dtype", a, b);
  if (is_complex(high)) return complex_dtype(promote_types(component_dtype(low), component_dtype(high)));
  if (low == DType::kFloat16 && high == DType::kBFloat16) return DType::kFloat32;
  if (low == DType::kUInt8 && high == DType::kInt8) return DType::kInt16;
  return high;
}

std::string_view to_string(DType dtype) { return facts(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  return find_dtype([&](const Facts& f) { return f.name == name || (!name.empty() && f.alias == name); });
}

int64_t c10_number(DType dtype) { return facts(dtype).c10; }

std::optional<DType> dtype_from_c10(int64_t number) {
  return find_dtype([&](const Facts& f) { return f.c10 == number; });
}

int64_t onnx_number(DType dtype) { return facts(dtype).onnx; }

std::optional<DType> dtype_from_onnx(int64_t number) {
  return find_dtype([&](const Facts& f) { return number != 0 && f.onnx == number; });
}

}  // namespace pt2onnx::inline tensor
