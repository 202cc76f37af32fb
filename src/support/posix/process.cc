#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "support/system.h"

namespace pt2onnx::inline support {

std::vector<std::string> start_command(int argc, const char* const* argv) {
  std::signal(SIGXFSZ, SIG_IGN);
  return {argv, argv + argc};
}

bool is_standard_error_a_terminal() { return isatty(STDERR_FILENO) != 0; }

void survive_closed_pipes() { std::signal(SIGPIPE, SIG_IGN); }

std::vector<std::string> pythons_beside(const std::string& command) {
  return {std::filesystem::path(command).replace_filename("python3")};
}

void replace_process(const std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  execvp(pointers.front(), pointers.data());
}

}  // namespace pt2onnx::inline support
