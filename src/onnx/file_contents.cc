#include "onnx/file_contents.h"

namespace pt2onnx {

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

void FileContents::write(ByteSink sink) const {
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
  for (const Piece& piece : pieces_) {
    put(std::as_bytes(std::span(piece.bytes)));
    if (piece.tensor) piece.tensor->stream(put);
  }
  flush();
}

}  // namespace pt2onnx
