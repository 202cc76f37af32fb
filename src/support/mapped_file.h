#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/system_files.h"

namespace pt2onnx::inline support {

/// A file mapped read-only into memory. If the file is cut short, its bytes read as zeros.
class MappedFile {
 public:
  /// Throws `kBadFile`, naming the cause, if the path is not a readable regular file.
  explicit MappedFile(const std::string& path);

  std::span<const std::byte> bytes() const { return mapping_->bytes(); }
  /// Says that a part of `bytes()` need not stay in resident memory. It stays readable.
  void release(std::span<const std::byte> part) const;
  void release_all() const;
  /// Throws `kBadFile` if the file was written to since it was mapped, so that what was read may be a mixture.
  void require_unchanged() const;

 private:
  std::string path_;
  File file_;
  int64_t changed_at_ = 0;
  std::optional<Mapping> mapping_;
  /// The regions with parts that were given to `release` and are still resident.
  mutable std::vector<std::atomic<bool>> is_spent_;
  mutable std::atomic<size_t> spent_count_ = 0;
};

}  // namespace pt2onnx::inline support
