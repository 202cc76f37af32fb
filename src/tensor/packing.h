#pragma once

// Small integers as files store them. `DType` has only whole bytes, so 4-bit integers are bytes with a label.

#include <optional>

#include "tensor/constant.h"

namespace pt2onnx::inline tensor {

/// The int8 elements plus 2^(bits - 1), with 4 or 8 bits each and the first in the low bits, as uint8 of these sizes.
Constant packed_unsigned(const Constant& integers, int bits, Ints sizes);

/// The int8 elements as the bytes of an ONNX int4 tensor. To the graph it is a list of uint8.
Constant packed_int4(const Constant& integers);
/// The sizes of the int4 tensor that `packed_int4` made, if it made this constant.
std::optional<Ints> int4_sizes(const Constant& tensor);

}  // namespace pt2onnx::inline tensor
