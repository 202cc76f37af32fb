#include "support/windows/calls.h"
// These need windows.h first.
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

#include <cstdio>
#include <cstdlib>

#include "support/paths.h"
#include "support/system.h"

namespace pt2onnx::inline support {
namespace {

constexpr DWORD kLongestPath = 32'768;

/// Makes the console show UTF-8 and follow escape codes. It outlasts the process, so it is put back.
class ConsoleSetting {
 public:
  ConsoleSetting() : has_mode_(GetConsoleMode(errors_, &mode_)) {
    SetConsoleOutputCP(CP_UTF8);
    if (has_mode_) SetConsoleMode(errors_, mode_ | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
  ~ConsoleSetting() {
    SetConsoleOutputCP(code_page_);
    if (has_mode_) SetConsoleMode(errors_, mode_);
  }

 private:
  HANDLE errors_ = GetStdHandle(STD_ERROR_HANDLE);
  UINT code_page_ = GetConsoleOutputCP();
  DWORD mode_ = 0;
  bool has_mode_;
};

/// As the C runtime will split it again: backslashes are special only before a quote.
std::string as_one_argument(const std::string& argument) {
  std::string text = "\"";
  size_t backslashes = 0;
  for (const char letter : argument) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

// Left to itself, Windows would look in the working folder first.
std::wstring find_program(const std::string& name) {
  if (as_path(name).has_parent_path()) return to_utf16(name);
  const wchar_t* folders = _wgetenv(L"PATH");
  if (folders == nullptr || *folders == L'\0') return {};
  std::wstring found(kLongestPath, L'\0');
  found.resize(SearchPathW(folders, to_utf16(name).c_str(), nullptr, found.size(), found.data(), nullptr));
  return found;
}

}  // namespace

// The arguments of `main` have passed through the local code page.
std::vector<std::string> start_command(int /*argc*/, const char* const* /*argv*/) {
  static const ConsoleSetting console;
  for (std::FILE* stream : {stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  int count = 0;
  wchar_t** words = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> arguments;
  for (int i = 0; i < count; ++i) arguments.push_back(to_utf8(words[i]));
  LocalFree(words);
  return arguments;
}

bool is_standard_error_a_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}

void survive_closed_pipes() {}

std::string own_executable() {
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), path.size()));
  return to_utf8(path);
}

// In a virtual environment Python is in Scripts with the commands, and otherwise above it.
std::vector<std::string> pythons_beside(const std::string& command) {
  const std::filesystem::path folder = as_path(command).parent_path();
  std::vector<std::string> pythons = {(folder / "python.exe").string()};
  if (folder.filename() == "Scripts") pythons.push_back((folder / ".." / "python.exe").string());
  return pythons;
}

// A process cannot become another, so this one waits and passes the status on. Ctrl-C reaches both.
void replace_process(const std::vector<std::string>& arguments) {
  const std::wstring program = find_program(arguments.front());
  std::wstring line;
  for (const std::string& argument : arguments)
    line += (line.empty() ? L"" : L" ") + to_utf16(as_one_argument(argument));
  STARTUPINFOW start{.cb = sizeof start,
                     .dwFlags = STARTF_USESTDHANDLES,
                     .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                     .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                     .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
  PROCESS_INFORMATION child;
  if (program.empty() ||
      !CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &start, &child)) {
    return;
  }
  SetConsoleCtrlHandler(nullptr, TRUE);
  WaitForSingleObject(child.hProcess, INFINITE);
  DWORD status = 1;
  GetExitCodeProcess(child.hProcess, &status);
  std::exit(static_cast<int>(status));
}

}  // namespace pt2onnx::inline support
