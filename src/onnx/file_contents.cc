#include "onnx/file_contents.h"

namespace pt2onnx::onnx_format {

FileContents::Piece& FileContents::open_piece() {
  return pieces_.empty() || pieces_.back().tensor ? pieces_.emplace_back() : pieces_.back();
}

void FileContents::append(std::string_view bytes) {
  open_piece().bytes += bytes;
  size_ += std::ssize(bytes);
}

void FileContents::append(const Constant& tensor) {
  open_piece().tensor = tensor;
  size_ += tensor.byte_size();
}

std::vector<FileContents::Part> FileContents::parts() const {
  constexpr int64_t kSmallestPart = 1 << 20;
  std::vector<Part> parts;
  int64_t offset = 0;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (parts.empty() || offset - parts.back().offset >= kSmallestPart) parts.push_back({i, i, offset});
    ++parts.back().end_piece;
    offset += std::ssize(pieces_[i].bytes) + (pieces_[i].tensor ? pieces_[i].tensor->byte_size() : 0);
  }
  return parts;
}

void FileContents::write(const Part& part, ByteSink sink) const {
  // Small parts are gathered, since each call of the sink is a system call.
  constexpr size_t kGathered = 64 << 10;
  std::vector<std::byte> pending;
  const auto flush = [&] {
    if (!pending.empty()) sink(pending);
    pending.clear();
  };
  const auto put = [&](std::span<const std::byte> bytes) {
    if (pending.size() + bytes.size() > kGathered) flush();
    if (bytes.size() >= kGathered) return sink(bytes);
    pending.insert(pending.end(), bytes.begin(), bytes.end());
  };
  for (const Piece& piece : std::span(pieces_).subspan(part.first_piece, part.end_piece - part.first_piece)) {
    put(std::as_bytes(std::span(piece.bytes)));
    if (piece.tensor) piece.tensor->stream(put);
  }
  flush();
}

}  // namespace pt2onnx::onnx_format
