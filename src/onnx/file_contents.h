#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/function_ref.h"
#include "tensor/constant.h"

namespace pt2onnx::onnx_format {

using ByteSink = FunctionRef<void(std::span<const std::byte>)>;

/// The bytes of one file. Its weights are only read, a block at a time, while it is written.
class FileContents {
 public:
  struct Part {
    size_t first_piece = 0;
    size_t end_piece = 0;
    int64_t offset = 0;  // In the file.
  };

  void append(std::string_view bytes);
  void append(const Constant& tensor);
  int64_t size() const { return size_; }
  void write(ByteSink sink) const { write({0, pieces_.size(), 0}, sink); }

  /// Cuts the file into parts, none of them tiny, that threads can write side by side.
  std::vector<Part> parts() const;
  void write(const Part& part, ByteSink sink) const;

 private:
  struct Piece {
    std::string bytes = {};
    std::optional<Constant> tensor = {};  // Follows the bytes.
  };

  Piece& open_piece();

  std::vector<Piece> pieces_;
  int64_t size_ = 0;
};

}  // namespace pt2onnx::onnx_format
