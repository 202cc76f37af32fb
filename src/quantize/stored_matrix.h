#pragma once

#include <map>
#include <string>

#include "graph/graph.h"
#include "quantize/rounding.h"

namespace pt2onnx::quantize {

/// A quantized matrix in the graph. Its parts become weights when they are first used, and then serve every user.
class StoredMatrix {
 public:
  enum class Form : uint8_t {
    kRows,     // Standard operators on [N, K]: for convolutions, tables, and products that must not be fused.
    kColumns,  // Standard operators on [K, N], which is what runtimes fuse into a product.
    kPacked,   // MatMulNBits and GatherBlockQuantized. It needs blocks.
  };

  /// `dtype` is that of the scales and the results.
  StoredMatrix(QuantizedMatrix matrix, std::string name, Form form, DType dtype)
      : matrix_(std::move(matrix)), name_(std::move(name)), form_(form), dtype_(dtype) {}

  /// x times the transposed matrix. Unless it is to be exact, a runtime may round x to 8 bits in blocks.
  Value multiply(Value x, bool is_exact = false);
  Value look_up(Value indices);
  /// The floats, of a matrix with a scale for each row. In the form of rows they have these sizes.
  Value dequantized(const Ints& sizes = {});

  Value integers(const Ints& sizes = {});
  Value scales();

 private:
  int64_t height() const { return matrix_.rows.sizes()[0]; }
  int64_t length() const { return matrix_.rows.sizes()[1]; }
  int64_t blocks() const { return matrix_.scales.sizes()[1]; }
  Value part(const char* suffix, const Constant& tensor);
  Value zeros();
  Value look_up_packed(Value indices);
  Value joined_blocks(Value rows) const;

  QuantizedMatrix matrix_;
  std::string name_;
  Form form_;
  DType dtype_;
  std::map<std::string, Value> parts_;
};

}  // namespace pt2onnx::quantize
