#pragma once

// All that pt2onnx needs from the operating system is here and in system_files.h. posix/ and windows/ each implement
// both, and no other folder sees a system header. On Windows, paths and arguments are UTF-8.

#include <string>
#include <vector>

namespace pt2onnx::inline support {

/// Leads to standard output, on Windows too.
inline constexpr const char* kStandardOutput = "/dev/stdout";

/// Whether both paths exist and lead to one file.
bool is_same_file(const std::string& a, const std::string& b);
/// Whether the path leads to what this process prints to, unless that is /dev/null.
bool is_standard_output(const std::string& path);
bool is_standard_error(const std::string& path);
/// Whether the path leads to something that can be written but not replaced, such as a pipe or standard output.
bool is_stream(const std::string& path);
/// Where a chain of links ends. Unlike `canonical`, this also follows a link to a file that does not exist yet.
std::string follow_links(const std::string& start);

/// Sets the process up for a command, and gives its arguments. The standard streams then pass bytes as they are, and a
/// write past the process's file size limit fails instead of ending it.
std::vector<std::string> start_command(int argc, const char* const* argv);
bool is_standard_error_a_terminal();
/// Makes a write to a pipe that has lost its reader fail, instead of ending the process.
void survive_closed_pipes();
/// The path of the running program, or empty if the system does not tell.
std::string own_executable();
/// Where the Python may be that installed the program at `command`. For a bare name, it is Python's own bare name.
std::vector<std::string> pythons_beside(const std::string& command);
/// Becomes the program `arguments[0]`, looked up on the PATH. It returns only if that cannot be started.
void replace_process(const std::vector<std::string>& arguments);

}  // namespace pt2onnx::inline support
