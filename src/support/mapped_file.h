#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <string>

namespace pt2onnx {

/// A file mapped read-only into memory.
class MappedFile {
 public:
  /// Throws `kBadFile`, naming the cause, if the path is not a readable regular file.
  explicit MappedFile(const std::string& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }
  /// Says that a part of `bytes()` need not stay in resident memory. It stays readable.
  void release(std::span<const std::byte> part) const;

 private:
  std::span<const std::byte> bytes_;
  mutable std::atomic<size_t> unreleased_ = 0;
};

}  // namespace pt2onnx
