// What Linux and macOS add to POSIX. PT2ONNX_PLAIN_POSIX does without, so that Linux can test the code of the others.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <filesystem>

#include "support/posix/calls.h"
#include "support/system.h"
#include "support/system_files.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace pt2onnx::inline support {

#if defined(__linux__) && !defined(PT2ONNX_PLAIN_POSIX)

namespace {

std::string descriptor_path(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

}  // namespace

int open_unnamed(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
  if (descriptor < 0 || access(descriptor_path(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

void give_name(int unnamed, const std::string& path) {
  if (linkat(AT_FDCWD, descriptor_path(unnamed).c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0) throw_errno();
}

int allocate_space(int descriptor, int64_t size) { return fallocate(descriptor, 0, 0, size) == 0 ? 0 : errno; }

bool swap_files(const std::string& a, const std::string& b) {
  return renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
}

std::string own_executable() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).string();
}

#else

int open_unnamed(const std::string& /*folder*/) { return -1; }

void give_name(int /*unnamed*/, const std::string& /*path*/) { throw_errno(ENOTSUP); }

int allocate_space(int /*descriptor*/, int64_t /*size*/) { return ENOTSUP; }

bool swap_files(const std::string& /*a*/, const std::string& /*b*/) { return false; }

std::string own_executable() {
#ifdef __APPLE__
  char path[PATH_MAX];
  uint32_t size = sizeof path;
  std::error_code error;
  if (_NSGetExecutablePath(path, &size) == 0) return std::filesystem::canonical(path, error).string();
#endif
  return "";
}

#endif

}  // namespace pt2onnx::inline support
