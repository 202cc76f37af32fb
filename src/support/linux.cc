// Everything that is specific to Linux. A port to another system replaces this one file.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/system.h"

namespace pt2onnx {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;
constexpr size_t kRegionSize = 2 << 20;  // The most that one page fault maps.
constexpr size_t kMostSpentRegions = 12;

std::string describe(int error_number) { return std::generic_category().message(error_number); }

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

std::span<const std::byte> map_whole(int descriptor, const std::string& path) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) throw Error(kBadFile, "cannot read `{}`: {}", path, describe(errno));
  if (S_ISDIR(status.st_mode)) {
    throw Error(kBadFile, "`{}` is a folder", path)
        .help(
            "give the one file that torch.export.save or torch.jit.save wrote:\n"
            "  torch.export.save(torch.export.export(model.eval(), example_args), \"model.pt2\")");
  }
  if (!S_ISREG(status.st_mode)) {
    throw Error(kBadFile, "`{}` is not a regular file", path).help("save a pipe's contents to a file first");
  }
  if (status.st_size == 0) return {};
  const auto size = static_cast<size_t>(status.st_size);
  const void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) throw Error(kBadFile, "cannot map `{}` into memory: {}", path, describe(errno));
  return {static_cast<const std::byte*>(start), size};
}

// Unlike `canonical`, this also follows a link to a file that does not exist yet.
std::string follow_links(fs::path path) {
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path.string();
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

MappedFile::MappedFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // A pipe would wait for a writer.
  if (descriptor < 0) throw Error(kBadFile, "cannot read `{}`: {}", path, describe(errno));
  try {
    bytes_ = map_whole(descriptor, path);
  } catch (...) {
    close(descriptor);
    throw;
  }
  close(descriptor);
  is_spent_ = std::vector<std::atomic<bool>>(bytes_.size() / kRegionSize + 1);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

// A page fault also maps pages around the one asked for, so releasing just the parts would leave their surroundings
// behind. Instead all is dropped whenever enough may have gathered; what is still in use is mapped again.
void MappedFile::release(std::span<const std::byte> part) const {
  if (part.empty()) return;
  const auto first = static_cast<size_t>(part.data() - bytes_.data());
  for (size_t region = first / kRegionSize; region * kRegionSize < first + part.size(); ++region) {
    if (!is_spent_[region].exchange(true)) ++spent_count_;
  }
  if (spent_count_ >= kMostSpentRegions) release_all();
}

void MappedFile::release_all() const {
  spent_count_ = 0;
  for (std::atomic<bool>& is_spent : is_spent_) is_spent.store(false, std::memory_order_relaxed);
  if (!bytes_.empty()) madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

StagedFile::StagedFile(std::string path, int64_t size) : path_(std::move(path)) {
  struct stat existing {};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (!exists && (errno != ENOENT || path_.empty())) fail(errno);
  if (exists && !S_ISREG(existing.st_mode)) {
    state_ = State::kDirect;
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail(errno);
    return;
  }
  if (exists && access(path_.c_str(), W_OK) != 0) fail(errno);
  target_ = follow_links(path_);
  open_stage();
  if (exists) fchmod(descriptor_, existing.st_mode & ACCESSPERMS);
  if (fallocate(descriptor_, 0, 0, size) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    const int cause = errno;
    discard();
    fail(cause);
  }
}

StagedFile::~StagedFile() { discard(); }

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
  const SignalsHeld held;
  try {
    for (StagedFile* file : files) file->finish_stage();
    for (StagedFile* file : files) file->put_in_place();
  } catch (...) {
    for (StagedFile* file : files) file->take_back();
    throw;
  }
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
void StagedFile::put_in_place() {
  if (state_ != State::kStaged) return;
  if (swap_files(stage_, target_)) {
    state_ = State::kSwapped;
    return;
  }
  if (rename(stage_.c_str(), target_.c_str()) != 0) fail(errno);
  state_ = State::kRenamed;
  stage_.clear();
}

void StagedFile::take_back() {
  if (state_ == State::kSwapped) swap_files(stage_, target_);
  if (state_ == State::kRenamed) unlink(target_.c_str());
  discard();
}

void StagedFile::discard() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (!stage_.empty()) unlink(std::exchange(stage_, {}).c_str());
}

void StagedFile::fail(int error_number) const {
  throw Error(kBadFile, "cannot write `{}`: {}", path_, describe(error_number));
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  return fs::equivalent(a, b, error);
}

bool is_standard_error_a_terminal() { return isatty(STDERR_FILENO) != 0; }

void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

std::string own_executable() {
  std::error_code error;
  return fs::read_symlink("/proc/self/exe", error).string();
}

void replace_process(const std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  execvp(pointers.front(), pointers.data());
}

}  // namespace pt2onnx
