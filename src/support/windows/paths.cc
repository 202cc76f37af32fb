#include "support/system.h"
#include "support/windows/calls.h"

namespace pt2onnx::inline support {
namespace {

bool is_open_as(const std::string& path, DWORD stream) {
  const std::optional<FileIdentity> opened = identity_of(GetStdHandle(stream));
  return opened && opened == identity_of(path);
}

}  // namespace

bool is_same_file(const std::string& a, const std::string& b) {
  const std::optional<FileIdentity> first = identity_of(a);
  return first && first == identity_of(b);
}

bool is_standard_output(const std::string& path) {
  return path == kStandardOutput || is_open_as(path, STD_OUTPUT_HANDLE);
}

// After `2>&1`, both streams have one pipe, which has no identity to compare.
bool is_standard_error(const std::string& path) {
  if (path != kStandardOutput || GetFileType(GetStdHandle(STD_ERROR_HANDLE)) != FILE_TYPE_PIPE) {
    return is_open_as(path, STD_ERROR_HANDLE);
  }
  // MinGW-w64 has no import library for this function of Windows 10.
  const FARPROC found = GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "CompareObjectHandles");
  const auto compare = reinterpret_cast<BOOL(WINAPI*)(HANDLE, HANDLE)>(reinterpret_cast<void (*)()>(found));
  return compare != nullptr && compare(GetStdHandle(STD_OUTPUT_HANDLE), GetStdHandle(STD_ERROR_HANDLE));
}

bool is_stream(const std::string& path) { return is_device(path) || is_standard_output(path); }

// Windows tells only where a link to an existing file ends. Any other is replaced, like a file.
std::string follow_links(const std::string& start) {
  const DWORD attributes = is_device(start) ? 0 : GetFileAttributesW(system_path(start).c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES || (attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) return start;
  const HANDLE handle = open_existing(start, FILE_READ_ATTRIBUTES);
  if (handle == INVALID_HANDLE_VALUE) return start;
  std::wstring end(GetFinalPathNameByHandleW(handle, nullptr, 0, 0), L'\0');
  end.resize(GetFinalPathNameByHandleW(handle, end.data(), end.size(), 0));
  CloseHandle(handle);
  if (end.starts_with(LR"(\\?\UNC\)")) return "\\" + to_utf8(end.substr(7));
  return end.starts_with(LR"(\\?\)") ? to_utf8(end.substr(4)) : start;
}

}  // namespace pt2onnx::inline support
