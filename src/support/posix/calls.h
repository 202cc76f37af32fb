#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <system_error>

namespace pt2onnx::inline support {

[[noreturn]] inline void throw_errno(int number = errno) { throw std::system_error(number, std::generic_category()); }

inline bool is_one_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// POSIX has no calls for these. extensions.cc has them, with `swap_files` and `own_executable`, as far as each system
// does.

/// Opens a file that has no name in the folder, or gives -1.
int open_unnamed(const std::string& folder);
void give_name(int unnamed, const std::string& path);
/// Gives 0 or the number of an error.
int allocate_space(int descriptor, int64_t size);

}  // namespace pt2onnx::inline support
