#pragma once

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
  int descriptor() const { return descriptor_; }
  /// Drops the pages of a part of `bytes()` from resident memory. It stays readable.
  void release(std::span<const std::byte> part) const;

 private:
  int descriptor_ = -1;
  std::span<const std::byte> bytes_;
};

}  // namespace pt2onnx
