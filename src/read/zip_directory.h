#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensor/constant.h"

namespace pt2onnx::read {

/// Where an entry's bytes lie in a zip.
struct ZipRecord {
  std::string name;
  uint64_t offset = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint32_t checksum = 0;
  bool is_deflated = false;
};

/// Lists a zip's entries. Each lies within the zip, and together they are no larger than it.
std::vector<ZipRecord> read_zip_directory(const Storage& zip);

}  // namespace pt2onnx::read
