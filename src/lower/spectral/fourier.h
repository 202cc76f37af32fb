#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

/// What a transform is divided by. The numbers are ATen's.
enum class FourierScale : uint8_t { kNone, kRootOfLength, kLength };

enum class FourierKind : uint8_t {
  kFull,      // Any signal to a whole spectrum.
  kFromReal,  // A real signal to the first half of its spectrum, on the last of the axes.
  kToReal,    // The reverse.
};

struct FourierTransform {
  FourierKind kind = FourierKind::kFull;
  bool is_inverse = false;  // The sign of the exponent.
  FourierScale scale = FourierScale::kNone;
};

/// Transforms a floating or complex tensor over `axes`, which are cut or padded to the signal's `lengths` first.
Value fourier(Value x, const Ints& axes, const Shape& lengths, FourierTransform transform);

}  // namespace pt2onnx::lower
