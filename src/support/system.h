#pragma once

// What pt2onnx needs from the operating system, besides MappedFile. linux.cc implements both.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace pt2onnx {

/// A file that takes the place of `path` only when committed, and otherwise leaves no trace. A path that names a
/// device or a pipe is written directly. Every failure throws `kBadFile`.
class StagedFile {
 public:
  /// Claims `size` bytes at once where the file system can, so that a full disk shows before the long write.
  StagedFile(std::string path, int64_t size);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  /// If not, each write must begin where the last one ended.
  bool takes_any_order() const { return state_ != State::kDirect; }
  void write(int64_t offset, std::span<const std::byte> bytes);
  /// Puts all the files in place or none, holding back signals meanwhile.
  static void commit(const std::vector<StagedFile*>& files);

 private:
  enum class State : uint8_t { kDirect, kStaged, kSwapped, kRenamed };

  void open_stage();
  void finish_stage();
  void put_in_place();
  void take_back();
  void discard();
  [[noreturn]] void fail(int error_number) const;

  std::string path_;    // As the user gave it.
  std::string target_;  // With links followed.
  std::string stage_;   // Empty while the file has no name.
  int descriptor_ = -1;
  State state_ = State::kStaged;
};

/// Whether both paths exist and lead to one file.
bool is_same_file(const std::string& a, const std::string& b);

bool is_standard_error_a_terminal();
/// Makes a write past the process's file size limit fail, instead of ending the process.
void survive_file_size_limit();
/// The path of the running program, or empty if the system does not tell.
std::string own_executable();
/// Becomes the program `arguments[0]`, looked up as a shell would. It returns only if that cannot be started.
void replace_process(const std::vector<std::string>& arguments);

}  // namespace pt2onnx
