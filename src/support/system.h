#pragma once

// What pt2onnx needs from the operating system, besides MappedFile and StagedFile. linux/ implements all three, and a
// port to another system replaces that folder.

#include <string>
#include <vector>

namespace pt2onnx {

/// Whether both paths exist and lead to one file.
bool is_same_file(const std::string& a, const std::string& b);
/// Whether the path leads to what this process prints to, unless that is /dev/null.
bool is_standard_output(const std::string& path);
bool is_standard_error(const std::string& path);
/// Whether the path leads to something that can be written but not replaced, such as a pipe or standard output.
bool is_stream(const std::string& path);
/// Where a chain of links ends. Unlike `canonical`, this also follows a link to a file that does not exist yet.
std::string follow_links(const std::string& start);

bool is_standard_error_a_terminal();
/// Makes a write past the process's file size limit fail, instead of ending the process.
void survive_file_size_limit();
/// The same for a write to a pipe that has lost its reader.
void survive_closed_pipes();
/// The path of the running program, or empty if the system does not tell.
std::string own_executable();
/// Becomes the program `arguments[0]`, looked up as a shell would. It returns only if that cannot be started.
void replace_process(const std::vector<std::string>& arguments);

}  // namespace pt2onnx
