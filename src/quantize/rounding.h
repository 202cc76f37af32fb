#pragma once

#include <optional>
#include <string>

#include "tensor/constant.h"

namespace pt2onnx::quantize {

inline constexpr Code kCannotQuantize{"cannot-quantize"};

/// The integers that a matrix may take.
struct WeightGrid {
  int bits = 8;
  int least = -127;
  int greatest = 127;
  /// How many neighbours in a row share a scale: 0 for all of them. To round or pack, a power of two from 16.
  int64_t block = 0;
  /// A negative scale gives a block's extreme the spare negative integer, whichever sign it has.
  bool has_signed_scales = false;
};

/// A matrix with a row for each output: each element is its integer, less its block's zero, times its block's scale.
struct QuantizedMatrix {
  WeightGrid grid;
  Constant rows;                       // int8 [N, K].
  Constant columns;                    // The same, as [K, N].
  Constant scales;                     // Floats [N, blocks]. The last block of a row may be short.
  Constant scale_columns;              // The same, as [blocks, N].
  std::optional<Constant> zeros = {};  // int8 [N, blocks].
};

/// Nothing is computed until a part is read, and then on all cores. Reading throws `kCannotQuantize`, with this name,
/// at a NaN or an infinity.
QuantizedMatrix round_to_nearest(const Constant& rows, const WeightGrid& grid, const std::string& name);

/// For integers and scales that were chosen elsewhere.
QuantizedMatrix given_matrix(const WeightGrid& grid, const Constant& rows, const Constant& scales);

}  // namespace pt2onnx::quantize
