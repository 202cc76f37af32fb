#include "support/staged_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include "support/error.h"
#include "support/system.h"

namespace pt2onnx {
namespace {

namespace fs = std::filesystem;

class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;

 private:
  sigset_t previous_{};
};

/// Lets threads and processes that write to one folder take turns. Another program may hold the lock for good, as
/// `flock FOLDER pt2onnx ...` does, so the wait is bounded; a turn takes far less.
class FolderTurn {
 public:
  explicit FolderTurn(const fs::path& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(5);
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           std::chrono::steady_clock::now() < end) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  ~FolderTurn() {
    if (descriptor_ < 0) return;
    flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile shares the descriptor.
    close(descriptor_);
  }
  FolderTurn(const FolderTurn&) = delete;
  FolderTurn& operator=(const FolderTurn&) = delete;

 private:
  int descriptor_;
};

/// Whether someone may read the file through a descriptor, and would not see another that took its name. Whoever made
/// an empty file, as `mkstemp` does, is taken to.
bool is_held_open(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  if (status.st_size == 0) return true;
  std::error_code error;
  for (fs::directory_iterator entry("/proc/self/fd", error), end; entry != end; entry.increment(error)) {
    const int descriptor = std::atoi(entry->path().filename().c_str());
    struct stat held {};
    if (fstat(descriptor, &held) != 0 || held.st_dev != status.st_dev || held.st_ino != status.st_ino) continue;
    if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDWR) return true;
  }
  return false;
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : fs::path("."); }

std::string descriptor_path(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

std::string unused_name_beside(const std::string& path) {
  static std::atomic<int64_t> serial = 0;
  for (;;) {
    const fs::path name = folder_of(path) / fmt::format(".pt2onnx-{}-{}", getpid(), serial++);
    if (std::error_code error; !fs::exists(fs::symlink_status(name, error))) return name.string();
  }
}

bool swap_files(const std::string& a, const std::string& b) {
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
}

}  // namespace

StagedFile::StagedFile(std::string path, int64_t size) : path_(std::move(path)), size_(size) {
  if (!is_stream(path_)) {
    target_ = follow_links(path_);
    prepare();
    return;
  }
  state_ = State::kDirect;
  descriptor_ = is_standard_output(path_) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  if (descriptor_ < 0) fail(errno);
  if (isatty(descriptor_) == 0) return;
  discard();
  throw Error(kBadFile, "cannot write `{}`: it is a terminal", path_).help("redirect it to a file or a pipe");
}

StagedFile::StagedFile(std::string path, int64_t size, const StagedFile& owner)
    : path_(std::move(path)), target_(path_), size_(size), permissions_(owner.permissions_) {
  prepare();
}

StagedFile::~StagedFile() { discard(); }

void StagedFile::prepare() {
  if (struct stat existing{}; stat(target_.c_str(), &existing) == 0) {
    if (S_ISDIR(existing.st_mode)) fail(EISDIR);
    if (access(target_.c_str(), W_OK) != 0) fail(errno);
    permissions_ = permissions_.value_or(ACCESSPERMS) & existing.st_mode;
  } else if (errno != ENOENT || target_.empty()) {
    fail(errno);
  }
  open_stage();
  if (permissions_) fchmod(descriptor_, *permissions_);
  if (fallocate(descriptor_, 0, 0, size_) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    const int cause = errno;
    discard();
    fail(cause);
  }
}

// A file without a name vanishes even if the process is killed. Not every file system has them.
void StagedFile::open_stage() {
  descriptor_ = open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
  if (descriptor_ >= 0 && access(descriptor_path(descriptor_).c_str(), F_OK) == 0) return;
  discard();
  const std::string name = unused_name_beside(target_);
  descriptor_ = open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
  if (descriptor_ < 0) fail(errno);
  stage_ = name;
}

void StagedFile::write(int64_t offset, std::span<const std::byte> bytes) {
  if (state_ == State::kDirect && !bytes.empty() && offset + std::ssize(bytes) == size_) {
    last_byte_ = bytes.back();
    bytes = bytes.first(bytes.size() - 1);
  }
  write_all(offset, bytes);
}

void StagedFile::write_all(int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = takes_any_order() ? pwrite(descriptor_, bytes.data(), bytes.size(), offset)
                                              : ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail(errno);
    bytes = bytes.subspan(static_cast<size_t>(written));
    offset += written;
  }
}

void StagedFile::commit(const std::vector<StagedFile*>& files) {
  for (StagedFile* file : files) {
    if (file->last_byte_) file->write_all(file->size_ - 1, {&*file->last_byte_, 1});  // It may wait for the reader.
  }
  const bool takes_steps = files.size() > 1 || is_held_open(files.front()->target_);
  std::optional<FolderTurn> turn;
  if (takes_steps) turn.emplace(folder_of(files.front()->target_));
  const SignalsHeld held;
  try {
    for (StagedFile* file : files) file->finish_stage();
    for (StagedFile* file : files) file->put_in_place(takes_steps);
  } catch (...) {
    for (StagedFile* file : files) file->take_back();
    throw;
  }
  turn.reset();
  for (StagedFile* file : files) file->discard();
}

void StagedFile::finish_stage() {
  if (state_ == State::kStaged && stage_.empty()) {
    const std::string name = unused_name_beside(target_);
    const std::string source = descriptor_path(descriptor_);
    if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) fail(errno);
    stage_ = name;
  }
  if (close(std::exchange(descriptor_, -1)) != 0) fail(errno);
}

// A swap can be undone, and leaves the slow work of freeing the old file until every new one is in place.
void StagedFile::put_in_place(bool has_turn) {
  if (state_ != State::kStaged) return;
  if (has_turn && is_held_open(target_)) return copy_into_target();
  if (swap_files(stage_, target_)) {
    state_ = State::kSwapped;
    return;
  }
  if (rename(stage_.c_str(), target_.c_str()) != 0) fail(errno);
  state_ = State::kRenamed;
  stage_.clear();
}

void StagedFile::copy_into_target() {
  descriptor_ = open(target_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  if (descriptor_ < 0) fail(errno);
  state_ = State::kCopied;
  chmod(stage_.c_str(), S_IRUSR);
  const int source = open(stage_.c_str(), O_RDONLY | O_CLOEXEC);
  if (source < 0) fail(errno);
  off_t copied = 0;
  while (copied < size_ && sendfile(descriptor_, source, &copied, static_cast<size_t>(size_ - copied)) > 0) {
  }
  const int cause = errno;
  close(source);
  if (copied < size_) fail(cause);
  if (close(std::exchange(descriptor_, -1)) != 0) fail(errno);
}

void StagedFile::take_back() {
  if (state_ == State::kSwapped) swap_files(stage_, target_);
  if (state_ == State::kRenamed) unlink(target_.c_str());
  if (std::error_code ignored; state_ == State::kCopied) fs::resize_file(target_, 0, ignored);
  discard();
}

void StagedFile::discard() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (!stage_.empty()) unlink(std::exchange(stage_, {}).c_str());
}

void StagedFile::fail(int error_number) const {
  throw Error(kBadFile, "cannot write `{}`: {}", path_, std::generic_category().message(error_number));
}

}  // namespace pt2onnx
