#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/system_files.h"

namespace pt2onnx::inline support {

/// A file that takes the place of `path` only when committed, and otherwise leaves no trace. A stream is written at
/// once, but gets its last byte only then. Every failure throws `kBadFile`.
class StagedFile {
 public:
  /// Claims `size` bytes at once where the file system can, so that a full disk shows before the long write.
  StagedFile(std::string path, int64_t size);
  /// A file that belongs to `owner`, and is at least as private. The user did not name it, so it replaces a link, which
  /// may lead to another's file.
  StagedFile(std::string path, int64_t size, const StagedFile& owner);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  /// If not, each write must begin where the last one ended.
  bool takes_any_order() const { return state_ != State::kDirect; }
  void write(int64_t offset, std::span<const std::byte> bytes);
  /// Puts all the files of one folder in place or none, holding back signals and other such commits meanwhile.
  static void commit(const std::vector<StagedFile*>& files);

 private:
  enum class State : uint8_t { kDirect, kStaged, kRenamed, kCopied };

  void prepare(const std::vector<std::string>& models);
  void write_all(int64_t offset, std::span<const std::byte> bytes);
  void finish_stage();
  void put_in_place(bool has_turn);
  void copy_into_target();
  void take_back();
  void discard();
  void reporting(FunctionRef<void()> work) const;

  std::string path_;     // As the user gave it.
  std::string target_;   // With links followed.
  std::string stage_;    // The hidden name of the new file.
  std::string earlier_;  // That of the file that it replaces, while that may have to come back.
  int64_t size_;
  std::optional<std::byte> last_byte_;
  File file_;
  State state_ = State::kStaged;
};

}  // namespace pt2onnx::inline support
