#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <sstream>
#include <string>

namespace pt2onnx {

/// An empty folder that lasts as long as a test.
class ScratchFolder {
 public:
  ScratchFolder() {
    const std::string stem = (std::filesystem::temp_directory_path() / "pt2onnx-test-").string();
    do {
      path_ = stem + std::to_string(std::random_device()());
    } while (!std::filesystem::create_directory(path_));
  }
  ~ScratchFolder() { std::filesystem::remove_all(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  /// Each file's bytes, by its name.
  std::map<std::string, std::string> contents() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      std::ostringstream bytes;
      bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
      files[entry.path().filename().string()] = bytes.str();
    }
    return files;
  }

 private:
  std::string path_;
};

}  // namespace pt2onnx
