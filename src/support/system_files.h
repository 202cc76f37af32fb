#pragma once

// What MappedFile and StagedFile are made of; see system.h. Failures throw `std::system_error`.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "support/function_ref.h"

namespace pt2onnx::inline support {

/// An open file. Child processes do not inherit it.
class File {
 public:
  struct Status {
    enum class Kind : uint8_t { kRegular, kFolder, kOther };
    Kind kind;
    int64_t size;
    int64_t changed_at;
  };

  /// Also opens a folder, and does not wait for a pipe's writer.
  static File open_to_read(const std::string& path);
  /// Opens a stream, or empties a file that exists.
  static File open_to_overwrite(const std::string& path);
  /// Makes a new file to write. Where the system can, it vanishes even if the process is killed, until it is kept.
  static File create(const std::string& path);

  File() = default;
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(vanishes_, other.vanishes_);
    return *this;
  }
  ~File();

  Status status() const;
  bool is_terminal() const;
  /// These three give the number of bytes, which may be less than all.
  size_t read(std::span<std::byte> bytes) const;
  size_t write(std::span<const std::byte> bytes) const;
  size_t write_at(int64_t offset, std::span<const std::byte> bytes) const;
  /// Claims the space where the file system can. It fails only if there is too little.
  void reserve(int64_t size) const;
  /// Takes the permissions of those of the files that exist: what all allow, or on Windows what the first does.
  void take_permissions(const std::vector<std::string>& models) const;
  /// `path` is the one that it was created with.
  void keep(const std::string& path);
  /// Unlike the destructor, this reports a write that failed late.
  void close();

 private:
  friend class Mapping;
  static constexpr intptr_t kClosed = -1;

  explicit File(intptr_t handle, bool vanishes = false) : handle_(handle), vanishes_(vanishes) {}

  intptr_t handle_ = kClosed;
  bool vanishes_ = false;
};

struct MappingGuard;

/// The first bytes of a file, read-only in memory. If the file is cut short, they read as zeros.
class Mapping {
 public:
  Mapping(const File& file, size_t size);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }
  bool was_cut_short() const;
  /// Takes the pages out of resident memory. They stay readable.
  void evict() const;

 private:
  std::span<const std::byte> bytes_;
  [[maybe_unused]] MappingGuard* guard_ = nullptr;
};

/// Lets threads and processes that write to one folder take turns. Another program may hold the lock for good, as
/// `flock FOLDER pt2onnx ...` does, so the wait is bounded; a turn takes far less.
class FolderTurn {
 public:
  explicit FolderTurn(const std::string& folder);
  ~FolderTurn();
  FolderTurn(const FolderTurn&) = delete;
  FolderTurn& operator=(const FolderTurn&) = delete;

 private:
  static constexpr int kLongestWaitInSeconds = 5;

  intptr_t handle_;
};

/// Ctrl-C and other signals wait until `work` is done.
void holding_signals(FunctionRef<void()> work);

/// Throws unless the path is free, or is a file that the user may write.
void require_writable(const std::string& path);
/// Whether someone may read the file through a descriptor, and would not see another that took its name. Whoever made
/// an empty file, as `mkstemp` does, is taken to.
bool is_held_open(const std::string& path);
/// Exchanges two files in one step, if both exist and the file system can.
bool swap_files(const std::string& a, const std::string& b);
/// Gives a file or a link the name `aside`, and leaves it its own too if it can. False means that there is none.
bool set_aside(const std::string& path, const std::string& aside);
/// Replaces whatever is at `to`.
void rename_file(const std::string& from, const std::string& to);
/// Does nothing if it cannot.
void remove_file(const std::string& path);

}  // namespace pt2onnx::inline support
