#pragma once

#include <memory>
#include <string>

#include "program/program.h"

namespace pt2onnx::read {

class Archive;

/// A model file, told apart by its content. Throws `kBadFile`, saying what the file is, if it holds no program.
class ModelFile {
 public:
  explicit ModelFile(const std::string& path);

  const Program& program() const { return program_; }
  /// Checks the weights against the archive's checksums; all else was checked when it was read.
  /// It reads the whole file without keeping it resident, and may run in a thread beside the conversion.
  void verify_weights() const;
  /// Throws if the file has been written to since it was opened. Ask after the last weight was read.
  void require_unchanged() const;

 private:
  std::string path_;
  std::shared_ptr<const Archive> archive_;
  Program program_;
};

/// The contents of a `torch.save` file, such as example inputs.
DataPtr read_saved_data(const std::string& path);

}  // namespace pt2onnx::read
