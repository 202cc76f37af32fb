#include <algorithm>

#include "support/system.h"
#include "support/system_files.h"
#include "support/windows/calls.h"

namespace pt2onnx::inline support {
namespace {

DWORD at_once(std::span<const std::byte> bytes) { return std::min(bytes.size(), size_t{1} << 24); }

intptr_t opened(HANDLE handle) {
  if (handle == INVALID_HANDLE_VALUE) throw_last_error();
  return number_of(handle);
}

bool delete_when_closed(HANDLE handle, bool does) {
  FILE_DISPOSITION_INFO disposition{does};
  return SetFileInformationByHandle(handle, FileDispositionInfo, &disposition, sizeof disposition);
}

size_t write_to(HANDLE handle, std::span<const std::byte> bytes, OVERLAPPED* position) {
  DWORD count = 0;
  if (!WriteFile(handle, bytes.data(), at_once(bytes), &count, position)) throw_last_error();
  return count;
}

}  // namespace

// Windows may note a change only once the writer is done, so writers are kept out, unless one has the file already.
File File::open_to_read(const std::string& path) {
  const HANDLE handle = open_existing(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE);
  if (handle != INVALID_HANDLE_VALUE) return File(number_of(handle));
  return File(opened(open_existing(path, GENERIC_READ)));
}

File File::open_to_overwrite(const std::string& path) {
  if (is_standard_output(path)) {
    const HANDLE process = GetCurrentProcess();
    HANDLE copy = INVALID_HANDLE_VALUE;
    if (!DuplicateHandle(process, GetStdHandle(STD_OUTPUT_HANDLE), process, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
      throw_last_error();
    }
    return File(number_of(copy));
  }
  File file(opened(open_existing(path, is_device(path) ? GENERIC_WRITE : GENERIC_WRITE | FILE_READ_ATTRIBUTES)));
  if (!is_device(path) && !SetEndOfFile(handle_of(file.handle_))) throw_last_error();
  return file;
}

File File::create(const std::string& path) {
  const std::wstring name = system_path(path);
  const auto create_with = [&](DWORD access) {
    return CreateFileW(name.c_str(), access, kShareAll, nullptr, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
  };
  HANDLE handle = create_with(GENERIC_WRITE | DELETE | WRITE_DAC);
  if (handle == INVALID_HANDLE_VALUE) handle = create_with(GENERIC_WRITE | DELETE);  // A share may withhold that right.
  const intptr_t number = opened(handle);
  return File(number, delete_when_closed(handle, true));
}

File::~File() {
  if (handle_ != kClosed) CloseHandle(handle_of(handle_));
}

File::Status File::status() const {
  if (GetFileType(handle_of(handle_)) != FILE_TYPE_DISK) return {.kind = Status::Kind::kOther};
  BY_HANDLE_FILE_INFORMATION file;
  if (!GetFileInformationByHandle(handle_of(handle_), &file)) throw_last_error();
  const auto joined = [](uint64_t high, uint64_t low) { return static_cast<int64_t>(high << 32 | low); };
  return {.kind = (file.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) ? Status::Kind::kFolder : Status::Kind::kRegular,
          .size = joined(file.nFileSizeHigh, file.nFileSizeLow),
          .changed_at = joined(file.ftLastWriteTime.dwHighDateTime, file.ftLastWriteTime.dwLowDateTime)};
}

bool File::is_terminal() const {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(handle_), &mode);
}

size_t File::read(std::span<std::byte> bytes) const {
  DWORD count = 0;
  if (!ReadFile(handle_of(handle_), bytes.data(), at_once(bytes), &count, nullptr)) throw_last_error();
  return count;
}

size_t File::write(std::span<const std::byte> bytes) const { return write_to(handle_of(handle_), bytes, nullptr); }

size_t File::write_at(int64_t offset, std::span<const std::byte> bytes) const {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return write_to(handle_of(handle_), bytes, &position);
}

void File::reserve(int64_t size) const {
  constexpr DWORD kQuotaExceeded = 1295;  // MinGW-w64 10 lacks ERROR_DISK_QUOTA_EXCEEDED.
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = size;
  if (SetFileInformationByHandle(handle_of(handle_), FileEndOfFileInfo, &end, sizeof end)) return;
  const DWORD error = GetLastError();
  if (error == ERROR_DISK_FULL || error == kQuotaExceeded || error == ERROR_FILE_TOO_LARGE) {
    throw_last_error(error);
  }
}

void File::take_permissions(const std::vector<std::string>& models) const {
  for (const std::string& model : models) {
    const std::wstring name = system_path(model);
    DWORD size = 0;
    GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
    std::vector<std::byte> rights(size);
    if (size == 0 || !GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, rights.data(), size, &size)) continue;
    SetKernelObjectSecurity(handle_of(handle_), DACL_SECURITY_INFORMATION, rights.data());
    return;
  }
}

void File::keep(const std::string& /*path*/) {
  if (std::exchange(vanishes_, false) && !delete_when_closed(handle_of(handle_), false)) throw_last_error();
}

void File::close() {
  if (!CloseHandle(handle_of(std::exchange(handle_, kClosed)))) throw_last_error();
}

}  // namespace pt2onnx::inline support
