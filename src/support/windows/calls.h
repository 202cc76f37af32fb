#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#ifndef __GLIBCXX__
#error "Other folders take std::filesystem::path::string() for UTF-8, which on Windows it is only in libstdc++."
#endif

namespace pt2onnx::inline support {

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);
/// The path in full, and in the form that may have more than 260 characters.
std::wstring system_path(const std::string& path);

[[noreturn]] void throw_last_error(DWORD number = GetLastError());

/// Opens a file or a folder that exists, or gives INVALID_HANDLE_VALUE.
HANDLE open_existing(const std::string& path, DWORD access, DWORD sharing = kShareAll);

struct FileIdentity {
  DWORD volume;
  uint64_t index;
  bool operator==(const FileIdentity&) const = default;
};

/// Only what is on a disk has one.
std::optional<FileIdentity> identity_of(HANDLE handle);
std::optional<FileIdentity> identity_of(const std::string& path);
/// Whether the name is that of a device or a pipe, such as NUL. To look closer would use up a pipe's connection.
bool is_device(const std::string& path);

inline HANDLE handle_of(intptr_t number) { return reinterpret_cast<HANDLE>(number); }
inline intptr_t number_of(HANDLE handle) { return reinterpret_cast<intptr_t>(handle); }

}  // namespace pt2onnx::inline support
