#pragma once

#include "graph/value.h"

namespace pt2onnx::lower {

/// Which places of a padded batch, `[time, batch, ...]`, a packed sequence holds. It lists them in that order.
class Packing {
 public:
  /// `batch_sizes` counts the sequences that last to each time.
  Packing(Value batch_sizes, Dim batch);

  /// The length of each sequence, in int64.
  Value lengths() const;
  Value pack(Value padded) const;
  Value unpack(Value packed, double padding) const;

 private:
  Value batch_sizes_;
  Value given_lengths_;  // Absent unless the graph itself made `batch_sizes` from them.
  Value is_held_;        // [time, batch]
};

}  // namespace pt2onnx::lower
