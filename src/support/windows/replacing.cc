#include <fmt/core.h>

#include <mutex>
#include <shared_mutex>
#include <system_error>

#include "support/system_files.h"
#include "support/windows/calls.h"

namespace pt2onnx::inline support {
namespace {

bool is_absence(DWORD error) { return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND; }

bool move_file(const std::string& from, const std::string& to) {
  const std::wstring source = system_path(from);
  const std::wstring target = system_path(to);
  return MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING);
}

std::shared_mutex undisturbed_work;

// Ctrl-C comes on a thread of its own, which waits here before it goes on to the handler that ends the process.
BOOL WINAPI wait_for_work(DWORD /*event*/) {
  const std::unique_lock done(undisturbed_work);
  return FALSE;
}

}  // namespace

// A folder cannot be locked, so a mutex has its identity for a name.
FolderTurn::FolderTurn(const std::string& folder) : handle_(0) {
  const std::optional<FileIdentity> identity = identity_of(folder);
  if (!identity) return;
  const std::string name = fmt::format("Global\\pt2onnx-{:x}-{:x}", identity->volume, identity->index);
  handle_ = number_of(CreateMutexA(nullptr, FALSE, name.c_str()));
  if (handle_ != 0) WaitForSingleObject(handle_of(handle_), kLongestWaitInSeconds * 1000);
}

FolderTurn::~FolderTurn() {
  if (handle_ == 0) return;
  ReleaseMutex(handle_of(handle_));
  CloseHandle(handle_of(handle_));
}

void holding_signals(FunctionRef<void()> work) {
  [[maybe_unused]] static const BOOL installed = SetConsoleCtrlHandler(wait_for_work, TRUE);
  const std::shared_lock working(undisturbed_work);
  work();
}

void require_writable(const std::string& path) {
  const std::wstring name = system_path(path);
  const DWORD attributes = GetFileAttributesW(name.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) {
    if (const DWORD error = GetLastError(); !is_absence(error) || path.empty()) throw_last_error(error);
    return;
  }
  if (attributes & FILE_ATTRIBUTE_DIRECTORY) throw std::system_error(std::make_error_code(std::errc::is_a_directory));
  if (attributes & FILE_ATTRIBUTE_READONLY) throw_last_error(ERROR_ACCESS_DENIED);
}

// Windows does not tell who the writer is, so one in another process counts too.
bool is_held_open(const std::string& path) {
  const std::wstring name = system_path(path);
  WIN32_FILE_ATTRIBUTE_DATA file;
  if (!GetFileAttributesExW(name.c_str(), GetFileExInfoStandard, &file)) return false;
  if (file.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) return false;
  if (file.nFileSizeHigh == 0 && file.nFileSizeLow == 0) return true;
  const HANDLE alone = open_existing(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE);
  if (alone == INVALID_HANDLE_VALUE) return GetLastError() == ERROR_SHARING_VIOLATION;
  CloseHandle(alone);
  return false;
}

bool swap_files(const std::string& /*a*/, const std::string& /*b*/) { return false; }

// A second name could not be removed again while a reader has the file open.
bool set_aside(const std::string& path, const std::string& aside) {
  if (move_file(path, aside)) return true;
  if (const DWORD error = GetLastError(); !is_absence(error)) throw_last_error(error);
  return false;
}

// A file that a virus scanner or another conversion has open for a moment cannot be replaced until it lets go.
void rename_file(const std::string& from, const std::string& to) {
  constexpr int kAttempts = 50;
  for (int attempt = 1; !move_file(from, to); ++attempt) {
    const DWORD error = GetLastError();
    const bool may_pass = error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION;
    if (!may_pass || attempt == kAttempts) throw_last_error(error);
    Sleep(20);
  }
}

void remove_file(const std::string& path) { DeleteFileW(system_path(path).c_str()); }

}  // namespace pt2onnx::inline support
