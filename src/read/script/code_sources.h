#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "program/program.h"
#include "read/script/parser.h"

namespace pt2onnx::read {

class Archive;

/// Leads from saved code back to the user's source. A file's debug records are read when it is first asked about.
class CodeSources final : public SourceMap {
 public:
  CodeSources(std::shared_ptr<const Archive> archive, std::vector<CodeFile> files)
      : archive_(std::move(archive)), files_(std::move(files)) {}

  Location locate(int32_t position) const override;

 private:
  const DataPtr& records_of(const CodeFile& file) const;

  std::shared_ptr<const Archive> archive_;
  std::vector<CodeFile> files_;
  mutable std::mutex mutex_;
  mutable std::map<const CodeFile*, DataPtr> records_;  // Null where they cannot be read.
};

}  // namespace pt2onnx::read
