#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "support/posix/calls.h"
#include "support/system_files.h"

namespace pt2onnx::inline support {
namespace {

#if defined(__linux__) && !defined(PT2ONNX_PLAIN_POSIX)
constexpr const char* kOpenDescriptors = "/proc/self/fd";
#else
constexpr const char* kOpenDescriptors = "/dev/fd";
#endif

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

}  // namespace

FolderTurn::FolderTurn(const std::string& folder) : handle_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(kLongestWaitInSeconds);
  while (flock(static_cast<int>(handle_), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

FolderTurn::~FolderTurn() {
  if (handle_ < 0) return;
  flock(static_cast<int>(handle_), LOCK_UN);  // A child that was forked meanwhile shares the descriptor.
  close(static_cast<int>(handle_));
}

void holding_signals(FunctionRef<void()> work) {
  const SignalsHeld held;
  work();
}

void require_writable(const std::string& path) {
  if (struct stat existing{}; stat(path.c_str(), &existing) == 0) {
    if (S_ISDIR(existing.st_mode)) throw_errno(EISDIR);
    if (access(path.c_str(), W_OK) != 0) throw_errno();
  } else if (errno != ENOENT || path.empty()) {
    throw_errno();
  }
}

bool is_held_open(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  if (status.st_size == 0) return true;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(kOpenDescriptors, error), end; entry != end; entry.increment(error)) {
    const int descriptor = std::atoi(entry->path().filename().c_str());
    struct stat held {};
    if (fstat(descriptor, &held) != 0 || !is_one_file(held, status)) continue;
    if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDWR) return true;
  }
  return false;
}

bool set_aside(const std::string& path, const std::string& aside) {
  if (linkat(AT_FDCWD, path.c_str(), AT_FDCWD, aside.c_str(), 0) == 0) return true;
  if (rename(path.c_str(), aside.c_str()) == 0) return true;  // Not every file system has hard links.
  if (errno != ENOENT) throw_errno();
  return false;
}

void rename_file(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throw_errno();
}

void remove_file(const std::string& path) { unlink(path.c_str()); }

}  // namespace pt2onnx::inline support
