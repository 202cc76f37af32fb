#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tensor/constant.h"

namespace pt2onnx::read {

class ZipEntry;

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// All of a file, mapped.
std::shared_ptr<const Storage> map_whole_file(const std::string& path);

/// A zip as PyTorch writes it, or as a user zipped it again. Names are relative to the folder that holds the content.
class Archive {
 public:
  using Entries = std::map<std::string_view, std::shared_ptr<const ZipEntry>>;  // Each holds its own name.

  static bool starts_like_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4"); }
  explicit Archive(const std::shared_ptr<const Storage>& zip);

  const Entries& entries() const { return entries_; }
  bool contains(std::string_view name) const { return entries_.contains(name); }
  bool has_folder(std::string_view prefix) const;
  /// An entry's bytes, neither touched nor checked yet.
  std::shared_ptr<const Storage> storage(std::string_view name) const;
  /// An entry's bytes, checked against their checksum. They live as long as the archive.
  std::string_view text(std::string_view name) const;
  /// Checks every stored entry that has not been checked. Compressed ones are checked when they are inflated.
  void verify() const;
  /// Throws if the file has been written to since it was opened.
  void require_unchanged() const;
  /// Says that what has been read so far need not stay resident.
  void release() const;

 private:
  const std::shared_ptr<const ZipEntry>& entry(std::string_view name) const;

  std::shared_ptr<const Storage> zip_;
  Entries entries_;
};

}  // namespace pt2onnx::read
