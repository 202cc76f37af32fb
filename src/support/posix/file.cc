#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "support/posix/calls.h"
#include "support/system.h"
#include "support/system_files.h"

namespace pt2onnx::inline support {
namespace {

/// The result of a call, which is repeated if a signal interrupts it.
template <typename Call>
auto result_of(Call call) {
  for (;;) {
    if (const auto result = call(); result >= 0) return result;
    if (errno != EINTR) throw_errno();
  }
}

// macOS refuses 2 GiB and more.
size_t at_once(std::span<const std::byte> bytes) { return std::min(bytes.size(), size_t{1} << 30); }

int64_t time_of_change(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

int descriptor_of(intptr_t handle) { return static_cast<int>(handle); }

// Here a signal ends the wait for a pipe's reader.
int opened(int descriptor) {
  if (descriptor < 0) throw_errno();
  return descriptor;
}

}  // namespace

File File::open_to_read(const std::string& path) {
  return File(opened(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
}

File File::open_to_overwrite(const std::string& path) {
  if (is_standard_output(path)) return File(opened(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)));
  return File(opened(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC)));
}

File File::create(const std::string& path) {
  const int unnamed = open_unnamed(std::filesystem::path(path).parent_path());
  if (unnamed >= 0) return File(unnamed, /*vanishes=*/true);
  return File(opened(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE)));
}

File::~File() {
  if (handle_ != kClosed) ::close(descriptor_of(handle_));
}

File::Status File::status() const {
  struct stat status {};
  if (fstat(descriptor_of(handle_), &status) != 0) throw_errno();
  Status::Kind kind = Status::Kind::kOther;
  if (S_ISREG(status.st_mode)) kind = Status::Kind::kRegular;
  if (S_ISDIR(status.st_mode)) kind = Status::Kind::kFolder;
  return {.kind = kind, .size = status.st_size, .changed_at = time_of_change(status)};
}

bool File::is_terminal() const { return isatty(descriptor_of(handle_)) != 0; }

size_t File::read(std::span<std::byte> bytes) const {
  return result_of([&] { return ::read(descriptor_of(handle_), bytes.data(), at_once(bytes)); });
}

size_t File::write(std::span<const std::byte> bytes) const {
  return result_of([&] { return ::write(descriptor_of(handle_), bytes.data(), at_once(bytes)); });
}

size_t File::write_at(int64_t offset, std::span<const std::byte> bytes) const {
  return result_of([&] { return pwrite(descriptor_of(handle_), bytes.data(), at_once(bytes), offset); });
}

void File::reserve(int64_t size) const {
  const int error = allocate_space(descriptor_of(handle_), size);
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) throw_errno(error);
}

void File::take_permissions(const std::vector<std::string>& models) const {
  std::optional<mode_t> permissions;  // Unset leaves them to the umask.
  for (const std::string& model : models) {
    struct stat status {};
    if (stat(model.c_str(), &status) == 0) permissions = permissions.value_or(ACCESSPERMS) & status.st_mode;
  }
  if (permissions) fchmod(descriptor_of(handle_), *permissions);
}

void File::keep(const std::string& path) {
  if (std::exchange(vanishes_, false)) give_name(descriptor_of(handle_), path);
}

void File::close() {
  if (::close(descriptor_of(std::exchange(handle_, kClosed))) != 0) throw_errno();
}

}  // namespace pt2onnx::inline support
