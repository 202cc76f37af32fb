#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "support/posix/calls.h"
#include "support/system.h"

namespace pt2onnx::inline support {
namespace {

constexpr int kMostLinks = 40;

bool is_open_as(const std::string& path, int descriptor) {
  struct stat named {};
  struct stat opened {};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 && is_one_file(named, opened) &&
         !is_same_file(path, "/dev/null");
}

}  // namespace

// std::filesystem::equivalent does not compare pipes and devices.
bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && is_one_file(first, second);
}

bool is_standard_output(const std::string& path) { return is_open_as(path, STDOUT_FILENO); }

bool is_standard_error(const std::string& path) { return is_open_as(path, STDERR_FILENO); }

// A link under /dev/fd may lead to a file whose name is gone.
bool is_stream(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return false;
  std::error_code error;
  const bool has_no_name = status.st_nlink == 0 && !std::filesystem::exists(follow_links(path), error);
  return !S_ISREG(status.st_mode) || has_no_name || is_standard_output(path);
}

std::string follow_links(const std::string& start) {
  namespace fs = std::filesystem;
  fs::path path = start;
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path.string();
}

}  // namespace pt2onnx::inline support
