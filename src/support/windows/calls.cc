#include "support/windows/calls.h"

#include <system_error>

#include "support/system.h"

namespace pt2onnx::inline support {
namespace {

constexpr std::wstring_view kDevicePrefix = LR"(\\.\)";
constexpr std::wstring_view kLongPrefix = LR"(\\?\)";

/// The standard library's category gives its messages in the local code page.
class WindowsErrors : public std::error_category {
 public:
  const char* name() const noexcept override { return "windows"; }

  std::string message(int number) const override {
    wchar_t buffer[512];
    const DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    const DWORD length = FormatMessageW(flags, nullptr, number, 0, buffer, std::size(buffer), nullptr);
    std::string text = to_utf8({buffer, length});
    text.erase(text.find_last_not_of(". \r\n") + 1);
    return text.empty() ? "error " + std::to_string(number) : text;
  }
};

std::wstring full_path(const std::string& path) {
  const std::wstring given = to_utf16(path);
  std::wstring full(GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(GetFullPathNameW(given.c_str(), full.size(), full.data(), nullptr));
  return full;
}

}  // namespace

std::wstring to_utf16(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), text.size(), wide.data(), wide.size()));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), text.size(), bytes.data(), bytes.size(), nullptr, nullptr));
  return bytes;
}

std::wstring system_path(const std::string& path) {
  const std::wstring full = full_path(path);
  if (full.empty() || full.starts_with(kDevicePrefix) || full.starts_with(kLongPrefix)) return full;
  return std::wstring(kLongPrefix) + (full.starts_with(LR"(\\)") ? L"UNC" + full.substr(1) : full);
}

void throw_last_error(DWORD number) {
  static const WindowsErrors category;
  throw std::system_error(static_cast<int>(number), category);
}

HANDLE open_existing(const std::string& path, DWORD access, DWORD sharing) {
  const std::wstring name = system_path(path);
  return CreateFileW(name.c_str(), access, sharing, nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

std::optional<FileIdentity> identity_of(HANDLE handle) {
  BY_HANDLE_FILE_INFORMATION file;
  if (GetFileType(handle) != FILE_TYPE_DISK || !GetFileInformationByHandle(handle, &file)) return std::nullopt;
  return FileIdentity{file.dwVolumeSerialNumber, uint64_t{file.nFileIndexHigh} << 32 | file.nFileIndexLow};
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  if (path == kStandardOutput) return identity_of(GetStdHandle(STD_OUTPUT_HANDLE));
  const HANDLE handle = is_device(path) ? INVALID_HANDLE_VALUE : open_existing(path, FILE_READ_ATTRIBUTES);
  if (handle == INVALID_HANDLE_VALUE) return std::nullopt;
  const std::optional<FileIdentity> identity = identity_of(handle);
  CloseHandle(handle);
  return identity;
}

bool is_device(const std::string& path) {
  const std::wstring full = full_path(path);
  const bool is_on_drive = full.size() > kDevicePrefix.size() + 2 && full[kDevicePrefix.size() + 1] == L':';
  return full.starts_with(kDevicePrefix) && !is_on_drive;
}

}  // namespace pt2onnx::inline support
